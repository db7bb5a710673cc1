package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/vsphere"
)

var computeMinFreqStep = step.Definition{
	Name:   "compute-min-freq",
	Doc:    "Finds the lowest CPU speed among the hosts of vSphere clusters, or among Nodes. It passes over those with no positive speed, and fails if none is left or if a cluster cannot be read.",
	Output: "`mhz`; `slowest`, the name of that host, and of equals the first; and `hosts`, how many were counted.",
	New:    func() step.Step { return &computeMinFreq{} },
}

const vsphereTimeLimit = time.Minute

type computeMinFreq struct {
	VSphere *vsphereSpeeds `json:"vsphere" oneof:"source" doc:"Ask a vCenter, which has a minute to answer."`
	Nodes   *nodeSpeeds    `json:"nodes" oneof:"source" doc:"Read the labels of Nodes."`
}

type vsphereSpeeds struct {
	URL      string   `json:"url" required:"true" nonempty:"true" syntax:"url" doc:"The vCenter's host or URL. The scheme defaults to https and the path to /sdk."`
	Username string   `json:"username" required:"true" nonempty:"true" doc:"The user to log in as."`
	Password string   `json:"password" required:"true" nonempty:"true" doc:"The user's password."`
	TLS      tlsInput `json:"tls" doc:"Which servers to trust."`
	Clusters []string `json:"clusters" required:"true" doc:"IDs such as domain-c10, or inventory paths such as /dc/host/name. Repeats and empty ones are passed over."`
}

type nodeSpeeds struct {
	Selector step.Selector `json:"selector" doc:"Labels that a Node must have. The default is every Node."`
	Labels   []string      `json:"labels" required:"true" doc:"Keys of labels that hold MHz. The first with a positive number counts."`
}

func (s computeMinFreq) Validate() error {
	switch {
	case s.VSphere != nil:
		server, err := vsphere.ParseURL(s.VSphere.URL)
		if err != nil {
			return fmt.Errorf("vsphere.%w", err)
		}
		return s.VSphere.TLS.validate(server)
	case s.Nodes == nil:
		return errors.New("give vsphere or nodes")
	case len(s.Nodes.Labels) == 0:
		return errors.New("nodes.labels needs at least one key")
	}
	return nil
}

// loginPause keeps retries from locking the account, which by default takes five refusals in three minutes.
const loginPause = 4 * time.Minute

type minFreq struct {
	MHz     int64  `json:"mhz"`
	Slowest string `json:"slowest"`
	Hosts   int    `json:"hosts"`
}

func (m *minFreq) count(name string, mhz int64) {
	if mhz <= 0 {
		return
	}
	if m.Hosts++; m.Hosts == 1 || cmp.Or(cmp.Compare(mhz, m.MHz), cmp.Compare(name, m.Slowest)) < 0 {
		m.MHz, m.Slowest = mhz, name
	}
}

func (computeMinFreq) Shape() step.Shape {
	return step.Shape{Keys: []string{"mhz", "slowest", "hosts"}}
}

func (s computeMinFreq) Needs(n *step.Needs) {
	if s.Nodes != nil {
		n.Read(step.Address{APIVersion: "v1", Kind: "Node"})
	}
}

func (s computeMinFreq) Run(ctx context.Context, call *step.Call) (any, error) {
	if s.VSphere != nil {
		return s.VSphere.minimum(ctx, call)
	}
	return s.Nodes.minimum(ctx, call)
}

func (s vsphereSpeeds) minimum(ctx context.Context, call *step.Call) (lowest minFreq, err error) {
	call.Hide(s.Password)
	clusters := slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(s.Clusters))), func(name string) bool { return name == "" })
	if len(clusters) == 0 {
		return lowest, step.Terminal("NoClusters", errors.New("vsphere.clusters names no cluster"))
	}
	query := vsphere.Query{
		URL: s.URL, Username: s.Username, Password: s.Password, TLS: s.TLS.TLS, Identity: s.TLS.Identity,
		Clusters: clusters, Limit: vsphereTimeLimit,
	}
	dial := call.Dialer()
	hosts, err := step.Outside(ctx, call, step.Work[[]vsphere.Host]{
		Request: query,
		Do:      func(ctx context.Context) ([]vsphere.Host, error) { return query.Hosts(ctx, dial) },
	})
	if vsphere.RefusedLogin(err) {
		call.HoldOutside(call.Now().Add(loginPause))
	}
	if err != nil {
		return lowest, fmt.Errorf("vCenter %s: %w", s.URL, err)
	}
	for _, host := range hosts {
		lowest.count(host.Name, host.MHz)
	}
	if lowest.Hosts == 0 {
		// Nothing tells the run when a host is added, so it must ask again.
		err = step.Retry("NoHosts", fmt.Errorf("vCenter %s: no host in %s reports a CPU speed", s.URL, strings.Join(clusters, ", ")))
	}
	return lowest, err
}

func (s nodeSpeeds) minimum(ctx context.Context, call *step.Call) (lowest minFreq, err error) {
	address := step.Address{APIVersion: "v1", Kind: "Node", Selector: s.Selector}
	nodes, err := call.List(ctx, address)
	if err != nil {
		return lowest, err
	}
	errs := make([]error, len(nodes))
	for i, node := range nodes {
		var mhz int64
		mhz, errs[i] = s.speed(node)
		lowest.count(textAt(node, "metadata", "name"), mhz)
	}
	if err = step.Combine(errs); err == nil && lowest.Hosts == 0 {
		err = step.Terminal("NoHosts", fmt.Errorf("no %s has a CPU speed in the label %s", address, strings.Join(s.Labels, " or ")))
	}
	return lowest, err
}

// speed is 0 for a Node that gives none. A label that cannot be read is an error, as that Node may be the slowest.
func (s nodeSpeeds) speed(node step.Object) (int64, error) {
	for _, key := range s.Labels {
		text := textAt(node, "metadata", "labels", key)
		mhz, err := strconv.ParseFloat(cmp.Or(text, "0"), 64)
		if err != nil || !(mhz < 1<<31) {
			return 0, step.Terminal("InvalidSpeed", fmt.Errorf("%s: label %s is %q, which is not a number of MHz", step.Describe(node), key, text))
		}
		if mhz >= 1 {
			return int64(mhz), nil
		}
	}
	return 0, nil
}
