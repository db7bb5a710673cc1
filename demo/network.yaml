apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata:
  name: fast
  namespace: sriov-network-operator
spec:
  resourceName: intelnics
  networkNamespace: team-a
  vlan: 100
  ipam: '{"type": "host-local", "subnet": "192.0.2.0/24"}'
