# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: webapp}
spec:
  description: Turns a WebApp into a Deployment, a Service and, if it has a host, an Ingress.
  api:
    apiVersion: example.com/v1
    kind: WebApp
    name: string | maxLength=63 pattern="^[a-z][-a-z0-9]*$" # As for a Service.
    spec:
      image: string | required=true minLength=1
      replicas: integer | default=2 minimum=0
      port: integer | default=8080 minimum=1 maximum=65535
      host: string | minLength=1
    status:
      availableReplicas: ${{ steps.app[0].status.availableReplicas ?? 0 }}
      url: http://${{ self.spec.host }}
  readyCondition: Synced
  steps:
    - let: {name: "${{ self.metadata.name }}", labels: {example.com/webapp: "${{ name }}"}}
    - id: app
      uses: apply-object
      with:
        objects:
          - apiVersion: apps/v1
            kind: Deployment
            metadata: &metadata {name: "${{ name }}", labels: "${{ labels }}"}
            spec:
              replicas: ${{ self.spec.replicas }}
              selector: {matchLabels: "${{ labels }}"}
              template:
                metadata: {labels: "${{ labels }}"}
                spec:
                  containers:
                    - name: app
                      image: ${{ self.spec.image }}
                      ports: [{name: http, containerPort: "${{ self.spec.port }}"}]
                      readinessProbe: {tcpSocket: {port: http}}
          - apiVersion: v1
            kind: Service
            metadata: *metadata
            spec: {selector: "${{ labels }}", ports: [{name: http, port: 80, targetPort: http}]}
    # This is a step of its own, so that it never publishes someone else's Service of the same name.
    - if: ${{ self.spec.host != nil }}
      uses: apply-object
      with:
        object:
          apiVersion: networking.k8s.io/v1
          kind: Ingress
          metadata: *metadata
          spec:
            rules:
              - host: ${{ lower(self.spec.host) }}
                http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: "${{ name }}", port: {name: http}}}}]}
    # Not a wait-for-condition: a run that waits prunes nothing, so a broken app would keep its Ingress.
    - let: {done: "${{ ready(steps.app[0]) }}"}
    - uses: set-status
      with:
        conditions: [{type: Ready, status: "${{ done }}", reason: '${{ done ? "RolledOut" : "RollingOut" }}'}]
