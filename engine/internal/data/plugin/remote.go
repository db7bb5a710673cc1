package plugin

// A Remote names another cluster by the Secret that holds its kubeconfig. The zero value is flowd's own cluster.
// It is stored with progress.
type Remote struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Key may be empty if the Secret has only one.
	Key string `json:"key,omitempty"`
}

func (r Remote) String() string { return "the cluster of Secret " + r.Namespace + "/" + r.Name }
