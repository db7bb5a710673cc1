// Package vsphere reads the speeds of hosts from a vCenter.
package vsphere

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/vmware/govmomi/fault"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/session"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

const (
	clusterType = "ClusterComputeResource"
	// grace is how long logging in and out may go on once the call has been cancelled.
	grace = 5 * time.Second
)

// RefusedLogin reports whether an error says that the user name or password is wrong.
func RefusedLogin(err error) bool { return errors.As(err, &refusal{}) }

type refusal struct{ error }

// A Query is all that a call depends on.
type Query struct {
	URL, Username, Password string
	TLS                     web.TLS
	Identity                web.Identity `json:",omitzero"`
	// Clusters are managed object IDs or, if they hold a slash, inventory paths.
	Clusters []string
	Limit    time.Duration
}

// A Host has an MHz of 0 if vCenter does not know its speed.
type Host struct {
	Name string
	MHz  int64
}

// ParseURL takes a URL or just a host. Its error does not quote the text, which may hold a password.
func ParseURL(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil && address.Is6() {
		text = "[" + text + "]"
	}
	parsed, err := soap.ParseURL(text)
	if err != nil || parsed == nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("url must be a host, or a URL such as https://vcenter.example.com/sdk")
	}
	if parsed.User.Username() != "" {
		return nil, errors.New("url must not hold credentials; give username and password")
	}
	return parsed, nil
}

// Hosts returns every host of every cluster, each once, or else an error. It leaves no session or connection open.
func (q Query) Hosts(ctx context.Context, dial step.Dialer) ([]Host, error) {
	endpoint, err := ParseURL(q.URL)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, q.Limit)
	defer cancel()
	// govmomi's own transport would go round dial for TLS.
	transport, err := web.NewTransport(dial, q.TLS, endpoint, q.Identity)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	connection := soap.NewClient(endpoint, false)
	connection.Transport, connection.UserAgent = limitedReplies{transport, replyLimit}, web.UserAgent
	connection.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	client, err := vim25.NewClient(ctx, connection)
	if err != nil {
		return nil, fmt.Errorf("connect: %w", web.Cause(err, q.Limit))
	}

	// A login that is cut off may still make a session, which only its answer lets us end.
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })()
	sessions := session.NewManager(client)
	if err := sessions.Login(lasting, url.UserPassword(q.Username, q.Password)); err != nil {
		if fault.Is(err, &types.InvalidLogin{}) {
			err = refusal{err}
		} else if lasting.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("log in: %w", web.Cause(err, q.Limit))
	}
	defer func() { _ = sessions.Logout(lasting) }() // The answer stands, and vCenter ends an idle session by itself.
	return q.readClusters(ctx, client)
}

func (q Query) readClusters(ctx context.Context, client *vim25.Client) ([]Host, error) {
	var all []Host
	var errs []error
	read := map[string]bool{}
	for _, name := range q.Clusters {
		id, err := clusterID(ctx, client, name)
		if err == nil && !read[id] {
			var hosts []Host
			hosts, err = readCluster(ctx, client, id)
			all, read[id] = append(all, hosts...), true
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("cluster %s: %w", name, web.Cause(err, q.Limit)))
			if ctx.Err() != nil {
				break
			}
		}
	}
	if len(errs) > 0 {
		return nil, step.Combine(errs)
	}
	return all, nil
}

func clusterID(ctx context.Context, client *vim25.Client, name string) (string, error) {
	if !strings.Contains(name, "/") {
		return name, nil
	}
	if client.ServiceContent.SearchIndex == nil {
		return "", errors.New("this server cannot look up inventory paths")
	}
	found, err := methods.FindByInventoryPath(ctx, client, &types.FindByInventoryPath{This: *client.ServiceContent.SearchIndex, InventoryPath: name})
	switch {
	case err != nil:
		return "", err
	case found.Returnval == nil:
		return "", errors.New("nothing has this inventory path")
	case found.Returnval.Type != clusterType:
		return "", fmt.Errorf("this is a %s, not a cluster", found.Returnval.Type)
	}
	return found.Returnval.Value, nil
}

func readCluster(ctx context.Context, client *vim25.Client, id string) ([]Host, error) {
	collector := property.DefaultCollector(client)
	var cluster mo.ClusterComputeResource
	err := collector.RetrieveOne(ctx, types.ManagedObjectReference{Type: clusterType, Value: id}, []string{"host"}, &cluster)
	// An empty answer is no error to govmomi, and would pass for a cluster with no host.
	if fault.Is(err, &types.ManagedObjectNotFound{}) || err == nil && cluster.Self.Value == "" {
		return nil, errors.New("no cluster has this ID; give one such as domain-c10, or a path such as /datacenter/host/name")
	}
	if err != nil || len(cluster.Host) == 0 {
		return nil, err
	}
	var systems []mo.HostSystem
	if err := collector.Retrieve(ctx, cluster.Host, []string{"name", "summary.hardware.cpuMhz"}, &systems); err != nil {
		return nil, err
	}
	if len(systems) < len(cluster.Host) {
		return nil, fmt.Errorf("only %d of its %d hosts could be read", len(systems), len(cluster.Host))
	}
	hosts := make([]Host, len(systems))
	for i, system := range systems {
		hosts[i].Name = system.Name
		if hardware := system.Summary.Hardware; hardware != nil {
			hosts[i].MHz = int64(hardware.CpuMhz)
		}
	}
	return hosts, nil
}

// replyLimit is far above what a cluster of the most hosts that vSphere allows gives.
const replyLimit = 32 << 20

// limitedReplies cuts off a reply that govmomi would read to its end.
type limitedReplies struct {
	http.RoundTripper
	limit int64
}

func (l limitedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = &limitedBody{ReadCloser: response.Body, limit: l.limit}
	}
	return response, err
}

type limitedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.read > b.limit {
		return 0, fmt.Errorf("the reply is over the limit of %d MiB", b.limit>>20)
	}
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	return n, err
}
