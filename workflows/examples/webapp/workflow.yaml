# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: webapp
spec:
  description: Turns a WebApp into a Deployment, a Service and, if it has a host, an Ingress.
  triggers:
    - watch: {apiVersion: example.com/v1, kind: WebApp}
  readyCondition: Synced
  steps:
    - let:
        name: ${{ self.metadata.name }}
        labels: {example.com/webapp: "${{ name }}"}
    - id: deployment
      uses: apply-object
      with:
        object:
          apiVersion: apps/v1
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
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: Service
          metadata: *metadata
          spec:
            selector: ${{ labels }}
            ports: [{name: http, port: 80, targetPort: http}]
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
                http:
                  paths:
                    - {path: /, pathType: Prefix, backend: {service: {name: "${{ name }}", port: {name: http}}}}
    # Not a wait-for-condition: a run that waits prunes nothing, so a broken app would keep its Ingress.
    - uses: set-status
      with:
        fields:
          availableReplicas: ${{ steps.deployment.status.availableReplicas ?? 0 }}
          url: '${{ self.spec.host == nil ? null : "http://" + self.spec.host }}'
        conditions:
          - type: Ready
            status: ${{ ready(steps.deployment) }}
            reason: '${{ ready(steps.deployment) ? "RolledOut" : "RollingOut" }}'
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webapps.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: WebApp, plural: webapps}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
        - {name: URL, type: string, jsonPath: .status.url}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                name: {type: string, maxLength: 63, pattern: "^[a-z][-a-z0-9]*$"} # As for a Service.
            spec:
              type: object
              required: [image]
              properties:
                image: {type: string, minLength: 1}
                replicas: {type: integer, minimum: 0, default: 2}
                port: {type: integer, minimum: 1, maximum: 65535, default: 8080}
                host: {type: string, minLength: 1}
            status:
              type: object
              properties:
                availableReplicas: {type: integer}
                url: {type: string}
                conditions:
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
