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
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/internal/scripthook"
	"flowd.dev/flowd/testscripts/internal/bigip"
)

// A rack is one script's BIG-IPs.
type rack struct {
	devices map[string]*bigip.Device
	// lastSent is the previous request of bigip-send, if there was one.
	lastSent []bigip.Request
}

type rackKey struct{}

// A bigIPLine is one line of a script, about one device.
type bigIPLine struct {
	*bigip.Device
	rack *rack
	ts   *testscript.TestScript
	args []string
}

// addBigIP adds the commands that start with bigip. docs/gateway-class.md lists them.
func addBigIP(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[rackKey{}] = &rack{devices: map[string]*bigip.Device{}}
		return setUp(env)
	}
	params.Cmds["bigip"] = startBigIPs
	params.Cmds["tls-secret"] = writeTLSSecret
	for name, command := range map[string]struct {
		args  int
		waits bool
		do    func(bigIPLine) error
	}{
		"bigip-mode":      {1, false, func(l bigIPLine) error { return l.SetMode(bigip.Mode(l.args[0])) }},
		"bigip-faults":    {2, false, func(l bigIPLine) error { return l.AddFaults(l.args[0], l.args[1:]) }},
		"bigip-refuse":    {1, false, func(l bigIPLine) error { l.Refuse(l.args[0]); return nil }},
		"bigip-put":       {2, false, bigIPLine.put},
		"bigip-edit":      {3, false, bigIPLine.edit},
		"bigip-usage":     {0, false, bigIPLine.printUsage},
		"bigip-posted":    {0, false, bigIPLine.printPosted},
		"bigip-tenants":   {0, true, bigIPLine.expectTenants},
		"bigip-objects":   {2, true, bigIPLine.expectObjects},
		"bigip-pool":      {2, true, bigIPLine.expectPool},
		"bigip-send":      {3, false, bigIPLine.send},
		"bigip-handshake": {2, false, bigIPLine.printHandshake},
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			r := ts.Value(rackKey{}).(*rack)
			if negated || len(args) <= command.args || r.devices[args[0]] == nil {
				ts.Fatalf("%s takes no !, and needs a device and %d more arguments", name, command.args)
			}
			line := bigIPLine{r.devices[args[0]], r, ts, args[1:]}
			do := func() error {
				if mistakes := line.Mistakes(); len(mistakes) > 0 {
					ts.Fatalf("the device was sent what it must not be:\n%s", strings.Join(mistakes, "\n"))
				}
				return command.do(line)
			}
			if command.waits {
				scripthook.Of(ts).Await(ts, do)
				return
			}
			settle(ts)
			ts.Check(do())
		}
	}
}

// startBigIPs is `bigip DEVICE...`. Each one's URL is in $DEVICE, the list of them in $BIGIPS, their certificate in
// $BIGIP_CA, and its fingerprint in $BIGIP_FINGERPRINT.
func startBigIPs(ts *testscript.TestScript, _ bool, names []string) {
	schema, err := loadAS3Schema(ts.Getenv("DATA"))
	ts.Check(err)
	ts.Logf("checking against the AS3 schema: %t", schema != nil)
	var urls []string
	for _, name := range names {
		device := bigip.New()
		device.Schema, device.Hanging = schema, scripthook.Of(ts).Hang
		ts.Value(rackKey{}).(*rack).devices[name] = device
		server := httptest.NewUnstartedServer(scripttest.Service(ts, name, device))
		server.Config.ErrorLog = log.New(io.Discard, "", 0) // Scripts refuse its certificate on purpose.
		server.StartTLS()
		ts.Defer(func() {
			server.CloseClientConnections()
			server.Close()
			device.Close()
		})
		urls = append(urls, strconv.Quote(server.URL))
		ts.Setenv(name, server.URL)
		ts.Setenv("BIGIP_CA", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})))
		ts.Setenv("BIGIP_FINGERPRINT", fmt.Sprintf("%X", sha256.Sum256(server.Certificate().Raw)))
	}
	ts.Setenv("BIGIPS", "["+strings.Join(urls, ", ")+"]")
}

// loadAS3Schema returns nil if the folder of data has none.
func loadAS3Schema(data string) (*jsonschema.Schema, error) {
	files, err := filepath.Glob(filepath.Join(data, "gateway-class", "as3", "*.json"))
	if err != nil || len(files) == 0 {
		return nil, err
	}
	return jsonschema.NewCompiler().Compile(files[0])
}

// put is `bigip-put DEVICE TENANT YAML`, where null removes the tenant.
func (l bigIPLine) put() error {
	var tenant bigip.JSON
	if err := yaml.Unmarshal([]byte(l.args[1]), &tenant); err != nil {
		return err
	}
	return l.Put(l.args[0], tenant)
}

// edit is `bigip-edit DEVICE PARTITION OBJECT YAML`, where null removes the object.
func (l bigIPLine) edit() error {
	var object *bigip.Object
	if err := yaml.UnmarshalStrict([]byte(l.args[2]), &object); err != nil {
		return err
	}
	l.Edit(l.args[0], l.args[1], object)
	return nil
}

// printUsage is `bigip-usage DEVICE`. It prints the requests and POSTs since it was last used.
func (l bigIPLine) printUsage() error {
	usage := l.TakeUsage()
	_, err := fmt.Fprintf(l.ts.Stdout(), "requests: %d\nposts: %d\n", usage.Requests, usage.Posts)
	return err
}

// printPosted is `bigip-posted DEVICE`. It prints the last POST, with DIGEST for a right remark, TCL for an iRule's
// text, RECORDS for a data group's, and PEM for a certificate or key.
func (l bigIPLine) printPosted() error {
	var request bigip.JSON
	if err := json.Unmarshal(l.LastPost(), &request); err != nil {
		return err
	}
	standIns := map[string]string{"iRule": "TCL", "records": "RECORDS", "certificate": "PEM", "chainCA": "PEM", "privateKey": "PEM"}
	for _, tenant := range bigip.OfClass(request["declaration"], "Tenant") {
		if tenant["remark"] == fmt.Sprintf("%x", sha256.Sum256([]byte(bigip.AsJSON(tenant["serviceMain"])))) {
			tenant["remark"] = "DIGEST"
		}
		for _, object := range bigip.OfClass(tenant["serviceMain"], "") {
			for field, standIn := range standIns {
				if object[field] != nil {
					object[field] = standIn
				}
			}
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
	return sameWords("the tenants", slices.Sorted(maps.Keys(l.Partitions())), l.args)
}

// expectObjects is `bigip-objects DEVICE TENANT CLASS [NAME...]`, where CLASS is the start of one.
func (l bigIPLine) expectObjects() error {
	return sameWords("the objects", l.Partitions()[l.args[0]].Names(l.args[1]), l.args[2:])
}

// expectPool is `bigip-pool DEVICE TENANT POOL [ADDRESS:PORT...]`.
func (l bigIPLine) expectPool() error {
	pool := l.Partitions()[l.args[0]][l.args[1]]
	if pool == nil {
		return errors.New("there is no such pool")
	}
	return sameWords("the members", pool.Endpoints(), l.args[2:])
}
