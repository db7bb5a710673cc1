apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
# Nothing answers here. Without an address, each Pod would get a warning.
clusterDNS: [10.96.0.10]
# The kubelet's port is not forwarded, so only the machine itself reaches it.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
