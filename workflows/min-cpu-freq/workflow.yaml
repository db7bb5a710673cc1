apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: min-cpu-freq
spec:
  description: Publishes the CPU speed of the slowest ESXi host in the availability zones.
  params:
    namespace: {default: vmware-system-vmop, description: "VM Operator's namespace, which holds the provider ConfigMap and its Secret."}
    name: {default: min-cpu-freq, description: Name of the ConfigMap to publish.}
    publishNamespace: {default: "", description: "Where to publish it, if not in VM Operator's namespace."}
    schedule: {default: "*/10 * * * *", description: "When to look for changes of hosts, as a cron schedule in UTC."}
    clusters: {default: [], description: IDs or inventory paths of vSphere clusters to use in place of the zones'.}
    secretName: {default: wcp-vmop-sa-vc-auth, description: "The Secret with vCenter's login, if the provider ConfigMap names none."}
    caName: {default: "", description: "An object in VM Operator's namespace with the certificates to trust, if not the system's."}
    caKind: {default: ConfigMap, description: "That object's kind, ConfigMap or Secret."}
    caKey: {default: ca.crt, description: Its key that holds the PEM text.}
  triggers:
    # Zones, settings and credentials need no watch: a reconcile runs again when what it read changes.
    - watch: {apiVersion: v1, kind: Node, coalesce: true, events: [create, delete]}

    # A tick remembers what it has read. Rather than retry with an old password or old zones, it gives way to the next.
    - cron: {schedule: "${{ params.schedule }}", timeout: 2m}
      steps:
        - uses: ./publish.yaml
          onError: continue
  steps:
    - uses: ./publish.yaml
