apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.flowd.dev
spec:
  group: flowd.dev
  scope: Namespaced
  names:
    kind: Workflow
    plural: workflows
    singular: workflow
    shortNames: [flow]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
        - {name: Subjects, type: integer, jsonPath: .status.subjects.total}
        - {name: Waiting, type: integer, jsonPath: .status.subjects.waiting}
        - {name: Failed, type: integer, jsonPath: .status.subjects.failed}
        - {name: Last tick, type: date, jsonPath: .status.lastTick}
        - {name: Next tick, type: string, jsonPath: .status.nextTick}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Account, type: string, jsonPath: .spec.serviceAccountName, priority: 1}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1}
      schema:
        openAPIV3Schema:
          description: A controller or scheduled job that flowd runs.
          type: object
          required: [spec]
          properties:
            spec:
              description: What the workflow does, and when. flowd checks it, and reports mistakes in the Ready condition.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                description:
                  description: What the workflow does, in one sentence.
                  type: string
                serviceAccountName:
                  description: The ServiceAccount of this namespace that the workflow acts as. The default is the one called default.
                  type: string
                  maxLength: 253
                params:
                  description: Settings by name. Each has the value of its default.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                api:
                  description: A kind of the workflow's own. Its ServiceAccount makes the CRD.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                triggers:
                  description: What starts a run. Each is a watch, a cron or a webhook.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                steps:
                  description: What a run does, in order.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                teardown:
                  description: Steps to run when a subject is deleted or stops matching.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                readyCondition:
                  description: The type of a condition that flowd keeps on each subject, or a map with type and reason.
                  x-kubernetes-preserve-unknown-fields: true
                suspend:
                  description: If true, nothing new starts.
                  x-kubernetes-preserve-unknown-fields: true
                brake:
                  description: Bounds past which deletes are held until someone approves them, or false for none.
                  x-kubernetes-preserve-unknown-fields: true
                files:
                  description: The text of the files that the steps use, by path.
                  type: object
                  additionalProperties: {type: string}
            status:
              description: How the workflow is doing. flowd status shows it with what each subject owns.
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
                subjects:
                  description: How many subjects are in each state.
                  type: object
                  properties:
                    total: {type: integer}
                    ready: {type: integer}
                    waiting: {type: integer}
                    failed: {type: integer}
                    paused: {type: integer}
                lastTick: {description: The slot of the latest tick that began., type: string, format: date-time}
                nextTick: {description: When the next tick is due., type: string, format: date-time}
                stuck:
                  description: Up to 50 of the runs that fail or wait.
                  type: array
                  items:
                    type: object
                    properties:
                      subject:
                        type: object
                        properties:
                          group: {type: string}
                          kind: {type: string}
                          namespace: {type: string}
                          name: {type: string}
                      timer: {type: string}
                      state: {type: string}
                      step: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      since: {type: string, format: date-time}
                      nextTry: {type: string, format: date-time}
                      backoff: {description: "The pause before the next try, if that is a retry.", type: string}
                      leaving: {description: "Why the subject is being torn down: deleted or unmatched.", type: string}
                warnings:
                  description: Up to 20 of the warnings that API servers have given the workflow.
                  type: array
                  items:
                    type: object
                    properties:
                      message: {type: string}
                      about: {description: An object that it was given for., type: string}
                evidence: {description: "A digest of the subjects that are ready, for flowd status.", type: string}
                leaseNamespace: {description: Where the flowd that last reported has its Leases., type: string}
                held:
                  description: The deletes that wait for an approval, by cause and shard.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                watches:
                  description: The triggers that have subjects, with params filled in.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                owns:
                  description: The kinds of which the workflow may own objects.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                shards:
                  description: What each shard last reported, if there are several.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
