# Renders the CNI config of the network whose spec is given, as the JSON text `config`.
- let:
    ipam: ${{ fromJSON(spec.ipam ?? "{}") }}
    capabilities: ${{ fromJSON(spec.capabilities ?? "{}") }}
    metaPlugins: ${{ fromJSON("[" + (spec.metaPlugins ?? "") + "]") }}
    sriov:
      type: sriov
      vlan: ${{ spec.vlan ?? 0 }}
      vlanQoS: ${{ spec.vlanQoS ?? 0 }}
      vlanProto: ${{ spec.vlanProto ?? omit }}
      spoofchk: ${{ spec.spoofChk ?? omit }}
      trust: ${{ spec.trust ?? omit }}
      link_state: ${{ spec.linkState ?? omit }}
      min_tx_rate: ${{ spec.minTxRate ?? omit }}
      max_tx_rate: ${{ spec.maxTxRate ?? omit }}
      logLevel: ${{ spec.logLevel ?? omit }}
      logFile: ${{ spec.logFile ?? omit }}
      capabilities: "${{ spec.capabilities == nil ? omit : capabilities }}"
      ipam: ${{ ipam }}

- for: "field, items in {ipam: [ipam], capabilities: [capabilities], metaPlugins: metaPlugins}"
  if: '${{ any(items, type(#) != "map") }}'
  uses: fail
  with:
    message: spec.${{ field }} holds JSON that is not an object

- id: config
  uses: render-template
  with:
    as: json
    template:
      cniVersion: ${{ params.cniVersion }}
      name: ${{ self.metadata.name }}
      $merge: "${{ len(metaPlugins) == 0 ? sriov : {plugins: concat([sriov], metaPlugins)} }}"
