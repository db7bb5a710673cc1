package testscripts

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/types"
)

// A vCenter is govmomi's simulator, behind a handler that counts requests and can drop them.
type vCenter struct {
	*simulator.Model
	password         atomic.Value
	down             atomic.Bool
	requests, logins atomic.Int64
}

type vCenterKey struct{}

// addVCenter adds the commands that start with vcenter. docs/min-cpu-freq.md lists them.
func addVCenter(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[vCenterKey{}] = &vCenter{}
		return setUp(env)
	}
	for name, do := range map[string]func(*vCenter, *testscript.TestScript, []string){
		"vcenter":            (*vCenter).start,
		"vcenter-cluster":    (*vCenter).setCluster,
		"vcenter-standalone": (*vCenter).setStandalone,
		"vcenter-password":   (*vCenter).setPassword,
		"vcenter-down":       func(v *vCenter, _ *testscript.TestScript, _ []string) { v.down.Store(true) },
		"vcenter-up":         func(v *vCenter, _ *testscript.TestScript, _ []string) { v.down.Store(false) },
		"vcenter-usage":      (*vCenter).printUsage,
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			v := ts.Value(vCenterKey{}).(*vCenter)
			if negated || (v.Model == nil) != (name == "vcenter") {
				ts.Fatalf("vcenter comes first and once, and none of its commands takes !")
			}
			settle(ts)
			do(v, ts, args)
		}
	}
}

// start is `vcenter [CLUSTER=MHZ,MHZ...]...`. It starts a vCenter at $VCENTER, or $VCENTER_HOST and $VCENTER_PORT,
// for the user reader with the password hunter2. Its certificate is in $VCENTER_CA, and quoted in $VCENTER_CA_YAML.
// $VCENTER_FINGERPRINT has its SHA-256 fingerprint.
// The clusters /DC0/host/DC0_C0 to DC0_C2 have their IDs in $DC0_C0 and so on. With no argument each has the
// simulator's three hosts, and else one for each speed given.
func (v *vCenter) start(ts *testscript.TestScript, args []string) {
	v.Model = simulator.VPX()
	v.Cluster, v.Machine = 3, 0
	ts.Defer(v.Remove)
	ts.Check(v.Create())
	speeds := map[string][]string{}
	for _, arg := range args {
		name, list, _ := strings.Cut(arg, "=")
		speeds[name] = strings.Split(list, ",")
	}
	for _, entity := range v.Map().All(clusterType) {
		cluster := entity.(*simulator.ClusterComputeResource)
		ts.Setenv(cluster.Name, cluster.Self.Value)
		if len(args) > 0 {
			cluster.Host = cluster.Host[:len(speeds[cluster.Name])]
		}
		for i, text := range speeds[cluster.Name] {
			v.Map().Get(cluster.Host[i]).(*simulator.HostSystem).Summary.Hardware.CpuMhz = parseMHz(ts, text)
		}
	}

	v.password.Store("hunter2")
	v.Service.Listen = &url.URL{User: url.User("reader")} // With no user here, any login would do.
	v.Map().SessionManager().ValidLogin = func(login *types.Login) bool {
		v.logins.Add(1)
		return login.UserName == "reader" && login.Password == v.password.Load()
	}
	v.Service.RegisterSDK(v.Map())
	server := httptest.NewUnstartedServer(v)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Scripts refuse its certificate on purpose.
	server.StartTLS()
	ts.Defer(server.Close)

	address := server.Listener.Addr().(*net.TCPAddr)
	ca := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	ts.Setenv("VCENTER", address.String())
	ts.Setenv("VCENTER_HOST", address.IP.String())
	ts.Setenv("VCENTER_PORT", strconv.Itoa(address.Port))
	ts.Setenv("VCENTER_CA", ca)
	ts.Setenv("VCENTER_CA_YAML", strconv.Quote(ca))
	ts.Setenv("VCENTER_FINGERPRINT", strings.ReplaceAll(fmt.Sprintf("% X", sha256.Sum256(server.Certificate().Raw)), " ", ":"))
}

func (v *vCenter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.requests.Add(1)
	if v.down.Load() {
		// Closing the port instead would let another test's server take it.
		panic(http.ErrAbortHandler)
	}
	v.Service.ServeMux.ServeHTTP(w, r)
}

func parseMHz(ts *testscript.TestScript, text string) int32 {
	mhz, err := strconv.ParseInt(text, 10, 32)
	ts.Check(err)
	return int32(mhz)
}
