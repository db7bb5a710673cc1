description: The CNI config of a network. `parsed` has those fields of its `spec` that hold JSON, as values.
functions:
  # With metaPlugins it is a chain, which the SR-IOV plugin leads.
  cniConfig(name, version, spec, parsed):
    $let:
      sriov: ${{ sriovPlugin(spec, parsed) }}
    cniVersion: ${{ version }}
    name: ${{ name }}
    $merge: "${{ isEmpty(parsed.metaPlugins) ? sriov : {plugins: concat([sriov], parsed.metaPlugins)} }}"

  sriovPlugin(spec, parsed):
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
    capabilities: "${{ spec.capabilities == nil ? omit : parsed.capabilities }}"
    ipam: ${{ parsed.ipam }}
