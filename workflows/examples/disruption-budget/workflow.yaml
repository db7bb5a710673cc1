# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: disruption-budget
spec:
  description: Gives each Deployment of two or more replicas a disruption budget, unless it has one.
  params:
    maxUnavailable: {default: 25%, description: "The share of Pods that may be evicted at once, rounded up."}
  functions:
    # A selector's rule that keeps out a neighbour, such as a canary, by one label in which it differs.
    exclusion(theirs, ours):
      $let:
        key: ${{ concat(sort(keys(theirs)), sort(keys(ours))) | find({theirs[#] != ours[#]}) }}
      key: ${{ key }}
      operator: '${{ key in theirs ? "NotIn" : "Exists" }}'
      values: '${{ key in theirs ? [theirs[key]] : omit }}'
  triggers:
    - watch:
        apiVersion: apps/v1
        kind: Deployment
        selector: example.com/disruption-budget!=false
        where: ${{ self.spec.replicas >= 2 }}
  steps:
    - let:
        labels: ${{ self.spec.template.metadata.labels }}
    # A Pod under two budgets cannot be evicted at all, so this one gives way to the team's own.
    - id: budgets
      uses: list-objects
      with:
        apiVersion: policy/v1
        kind: PodDisruptionBudget
        selector: "!example.com/default-budget"
        where: ${{ selects(object.spec.selector, labels) }}
    # These have Pods that the selector matches. One of them is self.
    - id: deployments
      uses: list-objects
      with:
        apiVersion: apps/v1
        kind: Deployment
        where: ${{ selects(self.spec.selector, object.spec.template.metadata.labels) }}
    - id: sets
      uses: list-objects
      with:
        apiVersion: apps/v1
        kind: StatefulSet
        where: ${{ selects(self.spec.selector, object.spec.template.metadata.labels) }}
    - let:
        # No selector can tell the Pods of twins apart, so they share the budget of the first.
        twins: >-
          ${{ filter(steps.deployments, .spec.template.metadata.labels == labels && .spec.replicas >= 2 &&
            .metadata.labels["example.com/disruption-budget"] != "false" && .metadata.deletionTimestamp == nil) }}
        neighbours: ${{ concat(steps.deployments, steps.sets) | map(.spec.template.metadata.labels) | filter({# != labels}) | uniq() }}
    - if: ${{ isEmpty(steps.budgets) && first(twins).metadata.name == self.metadata.name }}
      uses: apply-object
      with:
        object:
          apiVersion: policy/v1
          kind: PodDisruptionBudget
          metadata:
            name: ${{ dnsName(self.metadata.name, "default-budget") }}
            labels: {example.com/default-budget: "true"}
          spec:
            selector:
              matchLabels: ${{ self.spec.selector.matchLabels ?? omit }}
              matchExpressions: ${{ concat(self.spec.selector.matchExpressions, map(neighbours, exclusion(#, labels))) | uniq() }}
            maxUnavailable: ${{ params.maxUnavailable }}
            unhealthyPodEvictionPolicy: AlwaysAllow # A broken app must not block a node's drain.
