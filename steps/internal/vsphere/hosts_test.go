package vsphere

import (
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"

	"flowd.dev/flowd/steps/internal/web"
)

var dial = (&net.Dialer{}).DialContext

type vCenter struct {
	*simulator.Model
	server *simulator.Server
	query  Query
}

// start gives the clusters DC0_C0 and DC0_C1, of two hosts each, an empty DC0_C2, and a standalone host.
func start(t *testing.T) vCenter {
	model := simulator.VPX()
	model.Cluster, model.ClusterHost, model.Machine = 3, 2, 0
	t.Cleanup(model.Remove)
	if err := model.Create(); err != nil {
		t.Fatal(err)
	}
	model.Service.TLS = &tls.Config{}
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword("reader", "hunter2")}
	server := model.Service.NewServer()
	t.Cleanup(server.Close)
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	v := vCenter{model, server, Query{
		URL: server.URL.Host, Username: "reader", Password: "hunter2", TLS: web.TLS{CA: string(ca)},
		Clusters: []string{"/DC0/host/DC0_C0"}, Limit: time.Minute,
	}}
	v.find(clusterType, "DC0_C2").(*simulator.ClusterComputeResource).Host = nil
	return v
}

func (v vCenter) find(kind, name string) mo.Entity {
	for _, entity := range v.Map().All(kind) {
		if entity.Entity().Name == name {
			return entity
		}
	}
	return nil
}

func (v vCenter) host(name string) *simulator.HostSystem {
	return v.find("HostSystem", name).(*simulator.HostSystem)
}

func TestHosts(t *testing.T) {
	v := start(t)
	v.host("DC0_C0_H1").Summary.Hardware.CpuMhz = 2000
	v.host("DC0_C0_H1").Runtime.InMaintenanceMode = true
	v.host("DC0_C1_H0").Summary.Hardware = nil
	id := v.find(clusterType, "DC0_C0").Reference().Value
	v.query.Clusters = []string{id, "/DC0/host/DC0_C2", "DC0/host/DC0_C1", "/DC0/host/DC0_C0"}
	hosts, err := v.query.Hosts(t.Context(), dial)
	got := map[string]int64{}
	for _, host := range hosts {
		got[host.Name] = host.MHz
	}
	want := map[string]int64{"DC0_C0_H0": 2294, "DC0_C0_H1": 2000, "DC0_C1_H0": 0, "DC0_C1_H1": 2294}
	if err != nil || len(hosts) != len(want) || !maps.Equal(got, want) {
		t.Errorf("got %v and %v, want %v", hosts, err, want)
	}
}

func TestFailures(t *testing.T) {
	v := start(t)
	for want, spoil := range map[string]func(*Query){
		"cluster domain-c999: no cluster has this ID":          func(q *Query) { q.Clusters = append(q.Clusters, "domain-c999") },
		"cluster /DC0/host/absent: nothing has this":           func(q *Query) { q.Clusters = append(q.Clusters, "/DC0/host/absent") },
		"cluster /DC0/host/DC0_H0: this is a ComputeResource,": func(q *Query) { q.Clusters = []string{"/DC0/host/DC0_H0"} },
		"log in: ServerFaultCode: Login failure":               func(q *Query) { q.Password = "wrong" },
		"connect: tls: failed to verify certificate":           func(q *Query) { q.TLS = web.TLS{} },
		"connect: no complete answer within 1ns":               func(q *Query) { q.Limit = 1 },
		"url must not hold credentials":                        func(q *Query) { q.URL = v.server.URL.String() },
	} {
		query := v.query
		spoil(&query)
		if hosts, err := query.Hosts(t.Context(), dial); hosts != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v and %v, want %q", hosts, err, want)
		}
	}
}

func TestEndlessReplyIsCutOff(t *testing.T) {
	endless := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = w.Write(chunk)
		}
	}))
	defer endless.Close()
	response, err := (&http.Client{Transport: limitedReplies{endless.Client().Transport, 1 << 20}}).Get(endless.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if read, err := io.Copy(io.Discard, response.Body); read > 2<<20 || err == nil || err.Error() != "the reply is over the limit of 1 MiB" {
		t.Errorf("got %v after %d bytes", err, read)
	}
}

func TestConnectsOnlyThroughTheDialer(t *testing.T) {
	refusal := errors.New("not allowed")
	refuse := func(context.Context, string, string) (net.Conn, error) { return nil, refusal }
	if _, err := start(t).query.Hosts(t.Context(), refuse); !errors.Is(err, refusal) {
		t.Errorf("got %v", err)
	}
}

func TestAlwaysLogsOut(t *testing.T) {
	v := start(t)
	v.query.TLS = web.TLS{Insecure: true}
	for _, cancelAt := range []string{"never", "Login", "FindByInventoryPath"} {
		ctx, cancel := context.WithCancel(t.Context())
		v.Map().Handler = func(_ *simulator.Context, method *simulator.Method) (mo.Reference, types.BaseMethodFault) {
			if method.Name == cancelAt {
				cancel()
			}
			return nil, nil
		}
		if _, err := v.query.Hosts(ctx, dial); (err == nil) != (cancelAt == "never") {
			t.Errorf("cancelled at %s: got %v", cancelAt, err)
		}
		cancel()
	}
	client, err := govmomi.NewClient(t.Context(), v.server.URL, true)
	if err != nil {
		t.Fatal(err)
	}
	var manager mo.SessionManager
	err = client.RetrieveOne(t.Context(), *client.ServiceContent.SessionManager, []string{"sessionList"}, &manager)
	if err != nil || len(manager.SessionList) != 1 {
		t.Errorf("got %d sessions and %v, want only the test's own", len(manager.SessionList), err)
	}
}

func TestParseURL(t *testing.T) {
	for text, want := range map[string]string{
		"vcenter.example:8443":  "vcenter.example:8443",
		"2001:db8::1":           "[2001:db8::1]",
		"[2001:db8::1]:8443":    "[2001:db8::1]:8443",
		"https://[2001:db8::1]": "[2001:db8::1]",
	} {
		if got, err := ParseURL(text); err != nil || got.Scheme != "https" || got.Host != want || got.Path != "/sdk" {
			t.Errorf("%s gives %v and %v", text, got, err)
		}
	}
}
