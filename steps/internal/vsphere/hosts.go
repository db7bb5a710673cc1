// Package vsphere reads the speeds of hosts from a vCenter.
package vsphere

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"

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
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	parsed, err := url.Parse(strings.TrimSuffix(text, "/"))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "https" && parsed.Scheme != "http" {
		return nil, errors.New("url must be a host, or a URL such as https://vcenter.example.com/sdk")
	}
	if parsed.User.Username() != "" {
		return nil, errors.New("url must not hold credentials; give username and password")
	}
	parsed.User, parsed.Path = nil, cmp.Or(parsed.Path, "/sdk")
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
	transport, err := web.NewTransport(dial, q.TLS, endpoint, q.Identity)
	if err != nil {
		return nil, err
	}
	defer transport.CloseIdleConnections()
	jar, _ := cookiejar.New(nil) // It never fails.
	c := &client{endpoint: endpoint.String(), http: &http.Client{
		Transport: limitedReplies{transport, replyLimit}, Jar: jar,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	c.service, err = call[serviceContent](ctx, c, "RetrieveServiceContent", request{This: reference{"ServiceInstance", "ServiceInstance"}})
	if err != nil {
		return nil, fmt.Errorf("connect: %w", web.Cause(err, q.Limit))
	}

	// A login that is cut off may still make a session, which only its answer lets us end.
	lasting, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(grace, giveUp) })()
	login := request{This: c.service.SessionManager, UserName: &q.Username, Password: &q.Password, Locale: "en_US"}
	if _, err := call[struct{}](lasting, c, "Login", login); err != nil {
		if isFault(err, "InvalidLogin") {
			err = refusal{err}
		} else if lasting.Err() != nil {
			err = ctx.Err()
		}
		return nil, fmt.Errorf("log in: %w", web.Cause(err, q.Limit))
	}
	// The answer stands, and vCenter ends an idle session by itself.
	defer func() { _, _ = call[struct{}](lasting, c, "Logout", request{This: c.service.SessionManager}) }()
	return q.readClusters(ctx, c)
}

func (q Query) readClusters(ctx context.Context, c *client) ([]Host, error) {
	var all []Host
	var errs []error
	read := map[string]bool{}
	for _, name := range q.Clusters {
		id, err := clusterID(ctx, c, name)
		if err == nil && !read[id] {
			var hosts []Host
			hosts, err = readCluster(ctx, c, id)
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

func clusterID(ctx context.Context, c *client, name string) (string, error) {
	if !strings.Contains(name, "/") {
		return name, nil
	}
	if c.service.SearchIndex.ID == "" {
		return "", errors.New("this server cannot look up inventory paths")
	}
	found, err := call[reference](ctx, c, "FindByInventoryPath", request{This: c.service.SearchIndex, InventoryPath: name})
	switch {
	case err != nil:
		return "", err
	case found.ID == "":
		return "", errors.New("nothing has this inventory path")
	case found.Type != clusterType:
		return "", fmt.Errorf("this is a %s, not a cluster", found.Type)
	}
	return found.ID, nil
}

func readCluster(ctx context.Context, c *client, id string) ([]Host, error) {
	const speed = "summary.hardware.cpuMhz"
	clusters, err := c.retrieve(ctx, []reference{{clusterType, id}}, "host")
	// An empty answer must not pass for a cluster with no host.
	if isFault(err, "ManagedObjectNotFound") || err == nil && len(clusters) == 0 {
		return nil, errors.New("no cluster has this ID; give one such as domain-c10, or a path such as /datacenter/host/name")
	} else if err != nil {
		return nil, err
	}
	members := clusters[0].get("host").References
	if len(members) == 0 {
		return nil, nil
	}
	systems, err := c.retrieve(ctx, members, "name", speed)
	if err != nil {
		return nil, err
	}
	if len(systems) < len(members) {
		return nil, fmt.Errorf("only %d of its %d hosts could be read", len(systems), len(members))
	}
	hosts := make([]Host, len(systems))
	for i, system := range systems {
		hosts[i].Name = system.get("name").Text
		if hosts[i].MHz, err = strconv.ParseInt(cmp.Or(strings.TrimSpace(system.get(speed).Text), "0"), 10, 32); err != nil {
			return nil, fmt.Errorf("the speed of host %s: %w", hosts[i].Name, err)
		}
	}
	return hosts, nil
}

// replyLimit is far above what a cluster of the most hosts that vSphere allows gives.
const replyLimit = 32 << 20

// limitedReplies cuts off a reply that would otherwise be read to its end.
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
