package testscripts

import (
	"crypto/tls"
	"encoding/pem"
	"net/url"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vmware/govmomi/simulator"
)

// vcenter is the command `vcenter CLUSTER=MHZ,MHZ...`. It starts a simulated vCenter at $VCENTER, with its
// certificate in $VCENTER_CA, for the user reader with the password hunter2. The clusters /DC0/host/DC0_C0 to DC0_C2
// have up to three hosts each, one for each speed given, and their IDs are in $DC0_C0 and so on.
func vcenter(ts *testscript.TestScript, _ bool, args []string) {
	model := simulator.VPX()
	model.Cluster, model.Machine = 3, 0
	ts.Defer(model.Remove)
	ts.Check(model.Create())
	speeds := map[string][]string{}
	for _, arg := range args {
		name, list, _ := strings.Cut(arg, "=")
		speeds[name] = strings.Split(list, ",")
	}
	for _, entity := range model.Map().All("ClusterComputeResource") {
		cluster := entity.(*simulator.ClusterComputeResource)
		ts.Setenv(cluster.Name, cluster.Self.Value)
		cluster.Host = cluster.Host[:len(speeds[cluster.Name])]
		for i, text := range speeds[cluster.Name] {
			mhz, err := strconv.ParseInt(text, 10, 32)
			ts.Check(err)
			model.Map().Get(cluster.Host[i]).(*simulator.HostSystem).Summary.Hardware.CpuMhz = int32(mhz)
		}
	}
	model.Service.TLS = &tls.Config{}
	model.Service.Listen = &url.URL{Host: "127.0.0.1:0", User: url.UserPassword("reader", "hunter2")}
	server := model.Service.NewServer()
	ts.Defer(server.Close)
	ts.Setenv("VCENTER", server.URL.Host)
	ts.Setenv("VCENTER_CA", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
}
