# Gives result.object, this Benchmark's one copy of the library's ConfigMap `source`. A Pod mounts only from its own namespace.
- id: result
  let:
    object:
      apiVersion: v1
      kind: ConfigMap
      metadata:
        name: ${{ dnsName(source.metadata.name, sha256(self.metadata.uid)[:8]) }}
        namespace: ${{ self.metadata.namespace }}
      data: ${{ source.data ?? {} }}
