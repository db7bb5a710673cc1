# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: service-per-pod
spec:
  description: Gives each Pod of a StatefulSet a Service of the same name, with its containers' ports.
  params:
    type: {default: ClusterIP, description: "ClusterIP, NodePort or LoadBalancer."}
  functions:
    protocolOf(port): ${{ port.protocol ?? "TCP" }}
    # Two containers may declare one port, or give two ports one name.
    servicePorts(ports):
      - $for: i, port in ports
        $if: ${{ i == findIndex(ports, .containerPort == port.containerPort && protocolOf(#) == protocolOf(port)) }}
        $let:
          named: ${{ port.name != nil && i == findIndex(ports, .name == port.name) }}
        name: '${{ named ? port.name : dnsName(lower(protocolOf(port)), port.containerPort) }}'
        port: ${{ port.containerPort }}
        protocol: ${{ protocolOf(port) }}
  triggers:
    - watch: {apiVersion: apps/v1, kind: StatefulSet, selector: example.com/service-per-pod=true}
  steps:
    - let:
        start: ${{ self.spec.ordinals.start ?? 0 }}
        pod: ${{ self.spec.template.spec }}
        ports: ${{ concat(pod.containers, filter(pod.initContainers, .restartPolicy == "Always")) | map(.ports ?? []) | flatten() }}
        prefix: '${{ self.metadata.name matches "^[0-9]" ? "pod-" : "" }}' # A Service's name begins with a letter.
    - if: ${{ isEmpty(ports) }}
      uses: fail
      with: {reason: NoPorts, message: No container declares a port.}
    # By the count and not by the Pods, so that a Service keeps its address while its Pod is replaced.
    - for: ordinal in start..start + self.spec.replicas - 1
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: Service
          metadata:
            name: ${{ dnsName(prefix + self.metadata.name, ordinal) }}
          spec:
            type: ${{ params.type }}
            selector:
              statefulset.kubernetes.io/pod-name: ${{ self.metadata.name }}-${{ ordinal }}
            ports: ${{ servicePorts(ports) }}
