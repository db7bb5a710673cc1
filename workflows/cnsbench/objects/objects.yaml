description: The objects that flowd makes itself, and whose they are.
imports: [../spec.yaml]
functions:
  # The PVCs of an entry of spec.volumes, numbered from `start`.
  claimsOf(benchmark, volume, start):
    - $for: number in start..(start + countOf(volume) - 1)
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: '${{ countOf(volume) > 1 || !isEmpty(volume.rateName) ? volume.name + "-" + string(number) : volume.name }}'
        namespace: ${{ benchmark.metadata.namespace }}
        labels: {volumename: "${{ volume.name }}"}
      spec: ${{ volume.spec }}

  # A Benchmark's one copy of a ConfigMap of the library. A Pod mounts only from its own namespace.
  copyOf(benchmark, source):
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: ${{ dnsName(source.metadata.name, sha256(benchmark.metadata.uid)[:8]) }}
      namespace: ${{ benchmark.metadata.namespace }}
      annotations:
        $if: ${{ "flowd.dev/run-as" in source.metadata.annotations }}
        flowd.dev/run-as: ${{ source.metadata.annotations["flowd.dev/run-as"] }}
    data: ${{ source.data ?? {} }}

  madeFor(benchmark, object): ${{ object.metadata.annotations["flowd.dev/owner"] contains benchmark.metadata.uid }}

  ownedBy(benchmark, object): ${{ any(object.metadata.ownerReferences, .uid == benchmark.metadata.uid) }}
