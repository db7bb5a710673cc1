{{- $image := .Values.image }}
{{- $repository := required "set image.repository to where you pushed the image that make image builds" $image.repository -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "flowd.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "flowd.labels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "flowd.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: flowd
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds | default 60 }}
      # The user is the image's, or one that the platform assigns.
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: flowd
          {{- if $image.digest }}
          image: {{ printf "%s@%s" $repository $image.digest | quote }}
          {{- else }}
          image: {{ printf "%s:%s" $repository ($image.tag | default .Chart.AppVersion) | quote }}
          {{- end }}
          imagePullPolicy: {{ $image.pullPolicy }}
          args:
            - run
            - --listen=:{{ .Values.port }}
            - --log-format={{ .Values.logFormat }}
            - --shards={{ .Values.shards }}
            - --allow-hosts-file=/etc/flowd/allowed-hosts
            - --metrics-token-file=/etc/flowd-metrics/token
            {{- if .Values.webhooks.enabled }}
            - --webhook-listen=:{{ .Values.webhooks.port }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ toJson . }}
            {{- end }}
          env:
            {{- if not (.Values.extraEnv | default list | toJson | contains `"name":"GOMEMLIMIT"`) }}
            # flowd reads this as all that it has, and keeps Go's collector to three quarters of it.
            # With no limit, the kubelet gives the node's allocatable memory.
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- end }}
            # A container that is started again finds here that the last one is dead, and need not wait for its Lease.
            - {name: TMPDIR, value: /run/flowd}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.port }}}
          {{- if .Values.webhooks.enabled }}
            - {name: webhooks, containerPort: {{ .Values.webhooks.port }}}
          # Deliveries go on arriving until the Pod has been taken out of the Service, and some senders never retry.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          {{- end }}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            {{- toYaml (.Values.resources | default dict) | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            # With a subPath the kubelet would never update it.
            - {name: config, mountPath: /etc/flowd, readOnly: true}
            - {name: metrics-token, mountPath: /etc/flowd-metrics, readOnly: true}
            - {name: run, mountPath: /run/flowd}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: flowd}
        - name: metrics-token
          secret: {secretName: flowd-metrics, optional: true}
        - name: run
          emptyDir: {}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "flowd.labels" . | nindent 20 }}
        {{- end }}
      {{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "topologySpreadConstraints" }}
      {{- if $value }}
      {{ $field }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
