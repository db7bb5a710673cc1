# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: disruption-budget
spec:
  description: Gives each Deployment of two or more replicas a disruption budget, unless it has one.
  params:
    maxUnavailable: {default: 25%, description: "The share of Pods that may be evicted at once, rounded up."}
  triggers:
    - watch:
        apiVersion: apps/v1
        kind: Deployment
        selector: example.com/disruption-budget!=false
        where: ${{ self.spec.replicas >= 2 }}
  steps:
    - let:
        name: ${{ dnsName(self.metadata.name, "default-budget") }}
    # A Pod under two budgets cannot be evicted at all, so this one gives way to any other.
    - id: others
      uses: list-objects
      with:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        where: ${{ object.metadata.name != name && selects(object.spec.selector, self.spec.template.metadata.labels) }}
    - if: ${{ len(steps.others) == 0 }}
      uses: apply-object
      with:
        object:
          apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata:
            name: ${{ name }}
          spec:
            selector: ${{ self.spec.selector }}
            maxUnavailable: ${{ params.maxUnavailable }}
            unhealthyPodEvictionPolicy: AlwaysAllow # A broken app must not block a node's drain.
