# Each Widget has a Secret that holds no data, and loses it to an odd edition or to a plan that says so.
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: copies}
spec:
  params:
    edition: {default: 0}
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget, selector: scenario=SCENARIO}
  steps:
    - if: ${{ self.spec.text != nil }}
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ServiceAccount
          metadata:
            name: ${{ self.metadata.name }}
            labels: {text: "${{ self.spec.text }}"}
    - id: plan
      uses: get-object
      with: {apiVersion: v1, kind: ConfigMap, name: settings}
    - if: ${{ params.edition % 2 == 0 && steps.plan.data.copies != "none" }}
      uses: apply-object
      with:
        object: {apiVersion: v1, kind: Secret, metadata: {name: "${{ self.metadata.name }}"}}
