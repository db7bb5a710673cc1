# yaml-language-server: $schema=.flowd/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: NAME
spec:
  description: Gives each team's namespaces a quota.
  params:
    pods: {default: 50, description: Most Pods in one namespace.}
  triggers:
    # Each namespace with a team label is a subject, which the steps call self.
    - watch: {apiVersion: v1, kind: Namespace, selector: team}
  # flowd explain lists the steps that there are.
  steps:
    - id: quota
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ResourceQuota
          metadata:
            name: ${{ self.metadata.labels.team }}-quota
            namespace: ${{ self.metadata.name }}
          spec:
            hard:
              pods: ${{ params.pods }}
