package testscripts

import (
	"context"
	"fmt"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vmware/govmomi/property"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/types"
)

const clusterType = "ClusterComputeResource"

// setCluster is `vcenter-cluster ID [MHZ[:maintenance|:disconnected] | unknown]...`. It makes or replaces the cluster,
// with the hosts ID-1, ID-2 and so on. The simulator's own API cannot choose an ID or a speed.
func (v *vCenter) setCluster(ts *testscript.TestScript, args []string) {
	if len(args) == 0 {
		ts.Fatalf("usage: vcenter-cluster ID [HOST...]")
	}
	cluster := &simulator.ClusterComputeResource{}
	cluster.Name, cluster.Self = args[0], types.ManagedObjectReference{Type: clusterType, Value: args[0]}
	for i, arg := range args[1:] {
		host := &simulator.HostSystem{}
		host.Name, host.Parent = fmt.Sprintf("%s-%d", cluster.Name, i+1), &cluster.Self
		host.Runtime.ConnectionState, host.Summary.Runtime = types.HostSystemConnectionStateConnected, &host.Runtime
		speed, state, _ := strings.Cut(arg, ":")
		if speed != "unknown" {
			host.Summary.Hardware = &types.HostHardwareSummary{CpuMhz: parseMHz(ts, speed)}
		}
		switch state {
		case "":
		case "maintenance":
			host.Runtime.InMaintenanceMode = true
		case "disconnected":
			host.Runtime.ConnectionState = types.HostSystemConnectionStateDisconnected
		default:
			ts.Fatalf("unknown state %q", state)
		}
		cluster.Host = append(cluster.Host, v.Map().Put(host).Reference())
	}
	v.Map().Put(cluster)
}

// setStandalone is `vcenter-standalone MHZ`, for the host that is in no cluster.
func (v *vCenter) setStandalone(ts *testscript.TestScript, args []string) {
	host := v.Map().Get(v.Map().Any("ComputeResource").(*mo.ComputeResource).Host[0]).(*simulator.HostSystem)
	mhz := parseMHz(ts, strings.Join(args, " "))
	v.Map().WithLock(v.Service.Context, host, func() { host.Summary.Hardware.CpuMhz = mhz })
}

// setPassword is `vcenter-password PASSWORD`.
func (v *vCenter) setPassword(_ *testscript.TestScript, args []string) {
	v.password.Store(strings.Join(args, " "))
}

// printUsage is `vcenter-usage`. It prints the requests and logins since it was last used, and the open sessions.
func (v *vCenter) printUsage(ts *testscript.TestScript, _ []string) {
	// A client in this process needs no session of its own.
	client, err := vim25.NewClient(context.Background(), v.Service)
	ts.Check(err)
	var manager mo.SessionManager
	ts.Check(property.DefaultCollector(client).RetrieveOne(context.Background(), *client.ServiceContent.SessionManager, []string{"sessionList"}, &manager))
	_, err = fmt.Fprintf(ts.Stdout(), "requests: %d\nlogins: %d\nsessions: %d\n", v.requests.Swap(0), v.logins.Swap(0), len(manager.SessionList))
	ts.Check(err)
}
