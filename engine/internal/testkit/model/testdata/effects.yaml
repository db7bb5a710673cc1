# Each step leaves a trace that shows how often it took effect. The tests fill in SCENARIO and REGISTRY, and edit the default of edition.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: effects}
spec:
  params:
    edition: {default: 0}
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, selector: scenario=SCENARIO}
    - id: beat
      if: ${{ self.status.fired == 1 && (self.status.ticks ?? 0) < 2 }}
      cron: {every: 1s}
      steps:
        - id: raise
          uses: scale
          with: {apiVersion: apps/v1, kind: Deployment, name: "${{ self.metadata.name }}", by: 100}
        - id: count
          uses: set-status
          with:
            fields:
              ticks: ${{ (self.status.ticks ?? 0) + 1 }}
              lastTick: ${{ tick.number }}
  steps:
    - id: all
      once: true
      steps:
        - id: counter
          uses: apply-object
          with:
            object:
              apiVersion: apps/v1
              kind: Deployment
              metadata: {name: "${{ self.metadata.name }}"}
              spec:
                selector: {matchLabels: {app: counter}}
                template:
                  metadata: {labels: {app: counter}}
                  spec: {containers: [{name: main, image: none}]}
        - id: group
          steps:
            - id: raise
              uses: scale
              with: {apiVersion: apps/v1, kind: Deployment, name: "${{ self.metadata.name }}", by: 2}
            - id: named
              uses: apply-object
              with:
                object:
                  apiVersion: v1
                  kind: ConfigMap
                  metadata:
                    name: random-${{ lower(randomString(8)) }}
                    labels: {of: "${{ self.metadata.name }}", role: random}
            - id: cull
              uses: delete-object
              with: {apiVersion: v1, kind: ConfigMap, selector: "role=victim,of=${{ self.metadata.name }}", oldest: 1}
            - id: tell
              uses: emit-event
              with: {reason: Fired}
            - id: script
              uses: scale
              with: {name: db, replicas: 1, script: {configMap: settings, image: none, labels: {of: "${{ self.metadata.name }}"}}}
            - id: call
              uses: http-request
              with: {method: POST, url: "REGISTRY/${{ self.metadata.uid }}"}
          finally:
            - id: last
              uses: scale
              with: {apiVersion: apps/v1, kind: Deployment, name: "${{ self.metadata.name }}", by: 10}
        - id: count
          uses: set-status
          with:
            fields:
              fired: ${{ (self.status.fired ?? 0) + 1 }}
