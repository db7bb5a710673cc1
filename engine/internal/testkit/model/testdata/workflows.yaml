# The tests fill in SCENARIO and REGISTRY, and edit the default of edition.

# Holds its subjects with a finalizer.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: parts}
spec:
  params:
    edition: {default: 0}
  readyCondition: Ready
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, selector: scenario=SCENARIO}
  steps:
    - for: part in self.spec.parts
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            name: ${{ self.metadata.name }}-${{ part }}
            labels: {role: part}
          data:
            text: ${{ self.spec.text }}
            edition-${{ params.edition }}: present
    # A Widget that moves keeps this name, so its successor must wait until it has gone.
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: Secret
          metadata:
            name: ${{ self.metadata.name }}-export
            namespace: ${{ self.spec.target }}
          data: {text: "${{ toBase64(self.spec.text) }}"}
    - if: ${{ params.edition % 2 == 1 }}
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ServiceAccount
          metadata:
            name: ${{ self.metadata.name }}-account
            namespace: ${{ self.spec.target }}
    # It has 2 replicas if this took effect exactly once.
    - id: count
      if: ${{ self.spec.counted }}
      once: true
      steps:
        - id: counter
          uses: apply-object
          with:
            object:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: "${{ self.metadata.name }}-counter"}
              spec:
                selector: {matchLabels: {app: counter}}
                template:
                  metadata: {labels: {app: counter}}
                  spec: {containers: [{name: main, image: none}]}
        - id: increment
          uses: scale
          with: {apiVersion: apps/v1, kind: Deployment, name: "${{ steps.counter.metadata.name }}", by: 1}
    - id: migrate
      if: ${{ self.spec.counted }}
      once: ${{ self.spec.text }}
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ self.metadata.name }}-migrated"}
          data: {text: "${{ self.spec.text }}"}
  teardown:
    - uses: http-request
      with: {method: DELETE, url: "REGISTRY/${{ self.metadata.uid }}", idempotent: true}
---
# Has no finalizer, picks its subjects by a field, and reads another object.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: mirror}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, selector: scenario=SCENARIO, where: "${{ self.spec.mirrored }}"}
  steps:
    - id: settings
      uses: get-object
      with: {apiVersion: v1, kind: ConfigMap, name: settings}
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ self.metadata.name }}-mirror"}
          data: ${{ steps.settings.data }}
