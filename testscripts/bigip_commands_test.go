package testscripts

import (
	"crypto/sha256"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/internal/scripthook"
)

// A rack is one script's BIG-IPs.
type rack struct {
	t       testscript.T
	devices map[string]*bigIP
	// requests counts those of bigip-send.
	requests int
}

type rackKey struct{}

// A bigIPLine is one line of a script, about one device.
type bigIPLine struct {
	*bigIP
	rack *rack
	ts   *testscript.TestScript
	args []string
}

// addBigIP adds the commands that start with bigip. docs/gateway-class.md lists them.
func addBigIP(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[rackKey{}] = &rack{t: env.T(), devices: map[string]*bigIP{}}
		return setUp(env)
	}
	params.Cmds["bigip"] = startBigIPs
	for name, command := range map[string]struct {
		args  int
		waits bool
		do    func(bigIPLine) error
	}{
		"bigip-mode":    {1, false, bigIPLine.mode},
		"bigip-faults":  {2, false, bigIPLine.addFaults},
		"bigip-refuse":  {1, false, func(l bigIPLine) error { l.refused = l.args[0]; return nil }},
		"bigip-put":     {2, false, bigIPLine.put},
		"bigip-usage":   {0, false, bigIPLine.printUsage},
		"bigip-posted":  {0, false, bigIPLine.printPosted},
		"bigip-tenants": {0, true, bigIPLine.expectTenants},
		"bigip-objects": {2, true, bigIPLine.expectObjects},
		"bigip-pool":    {2, true, bigIPLine.expectPool},
		"bigip-send":    {3, false, bigIPLine.send},
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			r := ts.Value(rackKey{}).(*rack)
			if negated || len(args) <= command.args || r.devices[args[0]] == nil {
				ts.Fatalf("%s takes no !, and needs a device and %d more arguments", name, command.args)
			}
			line := bigIPLine{r.devices[args[0]], r, ts, args[1:]}
			if command.waits {
				scripthook.Of(ts).Await(ts, func() error { return line.locked(command.do) })
				return
			}
			settle(ts)
			ts.Check(line.locked(command.do))
		}
	}
}

func (l bigIPLine) locked(do func(bigIPLine) error) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.mistakes) > 0 {
		l.ts.Fatalf("the device was sent what it must not be:\n%s", strings.Join(l.mistakes, "\n"))
	}
	return do(l)
}

// startBigIPs is `bigip DEVICE...`. Each one's URL is in $DEVICE, the list of them in $BIGIPS, and their certificate in
// $BIGIP_CA.
func startBigIPs(ts *testscript.TestScript, _ bool, names []string) {
	schema, err := loadAS3Schema(ts.Getenv("DATA"))
	ts.Check(err)
	ts.Logf("checking against the AS3 schema: %t", schema != nil)
	var urls []string
	for _, name := range names {
		device := &bigIP{
			schema: schema, hooks: scripthook.Of(ts), mode: "up", changed: make(chan struct{}),
			tenants: map[string]jsonObject{}, tasks: map[string]*as3Task{}, faults: map[string][]string{},
		}
		ts.Value(rackKey{}).(*rack).devices[name] = device
		server := httptest.NewUnstartedServer(scripttest.Service(ts, name, device))
		server.Config.ErrorLog = log.New(io.Discard, "", 0) // Scripts refuse its certificate on purpose.
		server.StartTLS()
		ts.Defer(func() {
			server.CloseClientConnections()
			server.Close()
		})
		urls = append(urls, strconv.Quote(server.URL))
		ts.Setenv(name, server.URL)
		ts.Setenv("BIGIP_CA", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
	}
	ts.Setenv("BIGIPS", "["+strings.Join(urls, ", ")+"]")
}

// mode is `bigip-mode DEVICE up|down|restarting|hung|slow`.
func (l bigIPLine) mode() error {
	if !slices.Contains([]string{"up", "down", "restarting", "hung", "slow"}, l.args[0]) {
		return fmt.Errorf("unknown mode %q", l.args[0])
	}
	l.setMode(l.args[0])
	return nil
}

// addFaults is `bigip-faults DEVICE METHOD FAULT...`.
func (l bigIPLine) addFaults() error {
	known := []string{"drop", "401", "500", "503", "invalid", "207", "late", "task-ok", "task-failed", "task-cancelled", "task-unknown"}
	for _, fault := range l.args[1:] {
		if !slices.Contains(known, fault) {
			return fmt.Errorf("unknown fault %q", fault)
		}
		l.faults[l.args[0]] = append(l.faults[l.args[0]], fault)
	}
	return nil
}

// put is `bigip-put DEVICE TENANT YAML`, where null removes the tenant.
func (l bigIPLine) put() error {
	var tenant jsonObject
	err := yaml.Unmarshal([]byte(l.args[1]), &tenant)
	if l.tenants[l.args[0]] = tenant; tenant == nil {
		delete(l.tenants, l.args[0])
	}
	return err
}

// printUsage is `bigip-usage DEVICE`. It prints the requests and POSTs since it was last used.
func (l bigIPLine) printUsage() error {
	_, err := fmt.Fprintf(l.ts.Stdout(), "requests: %d\nposts: %d\n", l.requests, l.posts)
	l.requests, l.posts = 0, 0
	return err
}

// printPosted is `bigip-posted DEVICE`. It prints the last POST, with DIGEST for a right remark and TCL for an iRule's
// text.
func (l bigIPLine) printPosted() error {
	var request jsonObject
	if err := json.Unmarshal(l.lastPost, &request); err != nil {
		return err
	}
	for _, tenant := range ofClass(request["declaration"], "Tenant") {
		if tenant["remark"] == fmt.Sprintf("%x", sha256.Sum256([]byte(asJSON(tenant["serviceMain"])))) {
			tenant["remark"] = "DIGEST"
		}
		for _, rule := range ofClass(tenant["serviceMain"], "iRule") {
			rule["iRule"] = "TCL"
		}
	}
	text, err := yaml.Marshal(request)
	fmt.Fprint(l.ts.Stdout(), string(text))
	return err
}

func sameWords(what string, got, want []string) error {
	if !slices.Equal(got, want) {
		return fmt.Errorf("%s are %q, want %q", what, got, want)
	}
	return nil
}

// expectTenants is `bigip-tenants DEVICE [TENANT...]`.
func (l bigIPLine) expectTenants() error {
	return sameWords("the tenants", slices.Sorted(maps.Keys(l.tenants)), l.args)
}

// expectObjects is `bigip-objects DEVICE TENANT CLASS [NAME...]`, where CLASS is the start of one.
func (l bigIPLine) expectObjects() error {
	return sameWords("the objects", slices.Sorted(maps.Keys(ofClass(l.tenants[l.args[0]]["serviceMain"], l.args[1]))), l.args[2:])
}

// expectPool is `bigip-pool DEVICE TENANT POOL [ADDRESS:PORT...]`.
func (l bigIPLine) expectPool() error {
	members, exists := ofClass(l.tenants[l.args[0]]["serviceMain"], "Pool")[l.args[1]]["members"].([]any)
	if !exists {
		return errors.New("there is no such pool")
	}
	var got []string
	for _, member := range members {
		for _, address := range member.(jsonObject)["serverAddresses"].([]any) {
			got = append(got, fmt.Sprintf("%v:%v", address, member.(jsonObject)["servicePort"]))
		}
	}
	return sameWords("the members", got, l.args[2:])
}

// send is `bigip-send DEVICE ADDRESS:PORT 'METHOD HOST URI' [HEADER...] RESULT`. It runs that virtual server's iRule in
// tclsh, after the script's previous request, as if on a connection that was kept alive.
func (l bigIPLine) send() error {
	rule, err := l.iRuleAt(l.args[0])
	if err != nil {
		return err
	}
	if _, err := exec.LookPath("tclsh"); err != nil && os.Getenv("FLOWD_CI") == "" {
		l.rack.t.Skip("needs tclsh")
	}
	last := len(l.args) - 1
	files := []string{filepath.Join(l.ts.Getenv("FIXTURES"), "gateway-class", "irule.tcl"), l.ts.MkAbs("rule.tcl")}
	for n := max(l.rack.requests-1, 0); n <= l.rack.requests; n++ {
		files = append(files, l.ts.MkAbs(fmt.Sprintf("request-%d", n)))
	}
	l.rack.requests++
	l.ts.Check(os.WriteFile(files[1], []byte(rule), 0o600))
	l.ts.Check(os.WriteFile(files[len(files)-1], []byte(strings.Join(l.args[1:last], "\n")), 0o600))
	output, err := exec.Command("tclsh", files...).CombinedOutput()
	if got := strings.TrimSuffix(string(output), "\n"); err != nil || got != l.args[last] {
		return errors.Join(err, fmt.Errorf("the request goes to\n\t%s\nwant\n\t%s\nby the rule\n%s", got, l.args[last], rule))
	}
	return nil
}

func (b *bigIP) iRuleAt(socket string) (string, error) {
	var rules []string
	for _, tenant := range b.tenants {
		for _, server := range ofClass(tenant["serviceMain"], "Service_") {
			if net.JoinHostPort(server["virtualAddresses"].([]any)[0].(string), fmt.Sprint(server["virtualPort"])) == socket {
				name := server["iRules"].([]any)[0].(string)
				rules = append(rules, ofClass(tenant["serviceMain"], "iRule")[name]["iRule"].(string))
			}
		}
	}
	if len(rules) != 1 {
		return "", fmt.Errorf("%d virtual servers are at %s", len(rules), socket)
	}
	return rules[0], nil
}
