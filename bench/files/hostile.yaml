# The Workflows of each hostile tenant. Each runs again and again, for each of the tenant's 16 Widgets.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: large-values}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: "${{ workflow.namespace }}", resync: 1s}
  steps:
    - let:
        large: ${{ repeat(self.spec.colour, 50000000) }}
    - let:
        length: ${{ len(large) }}
---
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: large-templates}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: "${{ workflow.namespace }}", resync: 1s}
  steps:
    - uses: render-template
      with:
        text: '{{ $large := repeat 50000000 .self.spec.colour }}{{ range 10000 }}{{ end }}{{ len $large }}'
---
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: large-json}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: "${{ workflow.namespace }}", resync: 1s}
  steps:
    - let:
        length: ${{ len(toJSON(repeat("\x01", 2500000 * len(self.spec.colour)))) }}
---
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: slow-templates}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: "${{ workflow.namespace }}", resync: 1s}
  steps:
    - for: i in 1..(25000 * len(self.spec.colour))
      uses: render-template
      with:
        text: '{{ range 1000 }}{{ range 1000 }}{{ end }}{{ end }}'
---
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: list-everything}
spec:
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, namespace: "${{ workflow.namespace }}", resync: 1s}
  steps:
    - id: all
      uses: list-objects
      with: {apiVersion: v1, kind: ConfigMap, allNamespaces: true}
    - let:
        count: ${{ len(steps.all) }}
