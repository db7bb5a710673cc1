apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: apps.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: App, plural: apps}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            metadata: {type: object, properties: {name: {type: string, maxLength: 20}}}
            spec:
              type: object
              properties:
                image: {type: string}
                vlan: {type: integer}
                replicas: {type: integer}
                ratio: {type: number}
                paused: {type: boolean}
                tier: {type: string, enum: [gold, silver]}
                surge: {x-kubernetes-int-or-string: true}
                ports:
                  type: array
                  items:
                    type: object
                    properties: {name: {type: string}, port: {type: integer}, public: {type: boolean}}
                sites:
                  type: object
                  additionalProperties: {type: object, properties: {zone: {type: string}}}
                values:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties: {tls: {type: object, properties: {secret: {type: string}}}}
                extras:
                  type: array
                  x-kubernetes-preserve-unknown-fields: true
                  items: {type: object, properties: {name: {type: string}}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                loose: {type: object, additionalProperties: true}
                bare: {type: object}
                inner:
                  type: object
                  x-kubernetes-embedded-resource: true
                  properties: {spec: {type: object, properties: {size: {type: integer}}}}
            status:
              type: object
              properties:
                phase: {type: string, enum: [Pending, Running]}
                url: {type: string}
                conditions:
                  type: array
                  items: {type: object, properties: {type: {type: string}, status: {type: string}, message: {type: string}}}
    - name: v2
      served: true
      storage: false
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: {type: object, properties: {network: {type: string}, replicas: {type: string}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tlsroutes.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: TLSRoute, plural: tlsroutes}
  versions:
    - name: v1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
