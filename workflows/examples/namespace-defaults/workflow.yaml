# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: namespace-defaults
spec:
  description: Gives each team's namespaces a quota, a network policy and a role binding.
  params:
    quota:
      default: {pods: 50, requests.storage: 100Gi, services.loadbalancers: 0}
      description: The hard limits of each namespace.
    role: {default: edit, description: The ClusterRole that a team has in its namespaces.}
    groupPrefix: {default: "team:", description: What comes before a team's name in the name of its group.}
    ingressNamespace: {default: ingress, description: The one other namespace whose Pods may connect.}
  triggers:
    - watch: {apiVersion: v1, kind: Namespace, selector: example.com/team}
  steps:
    - uses: apply-object
      with:
        objects:
          - apiVersion: v1
            kind: ResourceQuota
            metadata: &metadata
              name: team
              namespace: ${{ self.metadata.name }}
            spec:
              hard: ${{ params.quota }}
          - apiVersion: networking.k8s.io/v1
            kind: NetworkPolicy
            metadata: *metadata
            spec:
              podSelector: {}
              policyTypes: [Ingress]
              ingress:
                - from:
                    - podSelector: {}
                    - namespaceSelector:
                        matchLabels:
                          kubernetes.io/metadata.name: ${{ params.ingressNamespace }}
    # The team gets in only once its limits are in place.
    - if: ${{ self.metadata.labels["example.com/team"] != "" }}
      uses: apply-object
      with:
        update: recreate # A binding's role cannot be changed.
        object:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: *metadata
          roleRef:
            apiGroup: rbac.authorization.k8s.io
            kind: ClusterRole
            name: ${{ params.role }}
          subjects:
            - apiGroup: rbac.authorization.k8s.io
              kind: Group
              name: ${{ params.groupPrefix }}${{ self.metadata.labels["example.com/team"] }}
