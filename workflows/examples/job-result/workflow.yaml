# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: job-result
spec:
  description: Has a Python Job merge a list of address ranges, and makes a network policy of its result.
  params:
    image: {default: "python:3.13-alpine", description: Image that runs the program.}
  triggers:
    - watch: {apiVersion: v1, kind: ConfigMap, selector: example.com/allow-list=true} # With a range on each line of the key ranges.
  steps:
    # The Job runs when the list changes. Other runs get its remembered result.
    - id: merged
      once: ${{ self.data.ranges }}
      uses: ./run-job.yaml
      with:
        name: ${{ dnsName(self.metadata.name, "merge") }}
        image: ${{ params.image }}
        input: ${{ self.data.ranges ?? "" }}
        command:
          - python
          - -c
          - |
            import ipaddress, json, os
            ranges = [ipaddress.ip_network(line) for line in json.loads(os.environ["INPUT"]).split()]
            merged = [str(r) for v in (4, 6) for r in ipaddress.collapse_addresses(r for r in ranges if r.version == v)]
            with open("/dev/termination-log", "w") as result:
                json.dump(merged, result)
    - uses: apply-object
      with:
        object:
          apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata: {name: "${{ self.metadata.name }}"}
          spec:
            podSelector: {matchLabels: {example.com/allow-list: "${{ dnsName(self.metadata.name) }}"}}
            policyTypes: [Ingress]
            # A rule for each range, as one rule with no range would let everyone in.
            ingress:
              - $for: range in steps.merged.result
                from: [{ipBlock: {cidr: "${{ range }}"}}]
