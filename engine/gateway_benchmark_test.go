//go:build unix && !race

// This is the work of one goroutine, which the race detector only makes ten times slower.

package engine_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

// BenchmarkGatewayClass times one whole run of builtin:gateway-class, from reading the objects to the body of the POST
// and every status. The objects are in memory, and the device's answers are those of a first, untimed deploy.
func BenchmarkGatewayClass(b *testing.B) {
	for _, routes := range []int{500, 1500, 5000} {
		b.Run(fmt.Sprint(routes), func(b *testing.B) {
			class := deployClass(b, routes)
			b.ReportAllocs()
			before := processorTime(b)
			for b.Loop() {
				if result := class.run(); result.Kind != outcome.Finished {
					b.Fatal(result.Err)
				}
			}
			b.ReportMetric(float64((processorTime(b)-before).Microseconds())/float64(b.N*routes), "cpu-µs/route")
		})
	}
}

// processorTime includes the garbage collector's, and depends less than the clock on what else the machine does.
func processorTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// The limits of an expression count work, not time, so this holds on any machine.
func TestLargeGatewayClassStaysWithinLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("takes several seconds")
	}
	deployClass(t, 5000)
}

// A largeClass is a cluster in memory. It has only the methods that the workflow needs.
type largeClass struct {
	plugin.Session
	program *program.Program
	calls   *slowcall.Calls
	secrets *secret.Set
	// objects holds each under every query that finds it.
	objects map[[3]string][]plugin.Object
}

// deployClass runs a class with so many routes and Services until a device has its declaration.
func deployClass(t testing.TB, routes int) *largeClass {
	posted := make(chan string, 1)
	device := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			posted <- string(body)
			fmt.Fprint(w, `{"results": [{"code": 200, "tenant": "bigip"}]}`)
			return
		}
		w.WriteHeader(http.StatusNotFound)
		fmt.Fprint(w, `{"code": 404, "message": "01020036:3: There is no such tenant or partition."}`)
	}))
	defer device.Close()
	c := &largeClass{
		program: compileGatewayClass(t, "bigips=['"+device.URL+"']", "insecure=true"),
		calls:   &slowcall.Calls{Pool: &slowcall.Pool{}, Wake: func() {}}, objects: map[[3]string][]plugin.Object{},
	}
	c.populate(t, routes, device.TLS.Certificates[0])
	result := c.run()
	for ; errors.Is(result.Err, outcome.ErrCalling); result = c.run() {
		c.calls.Pool.Wait()
	}
	if result.Kind != outcome.Finished || len(posted) == 0 {
		t.Fatalf("the class was not deployed: %v", result.Err)
	}
	body := <-posted
	if members, uses := strings.Count(body, "servicePort"), strings.Count(body, "pool,svc."); members != 3*routes || uses != 3*routes {
		t.Fatalf("%d routes give %d pool members and %d uses of a pool, want three times as many", routes, members, uses)
	}
	t.Logf("%d routes make a declaration of %d kB", routes, len(body)/1000)
	return c
}

func compileGatewayClass(t testing.TB, params ...string) *program.Program {
	options := compile.Options{Steps: steps.Builtin()}
	for _, text := range params {
		param, err := compile.ParseParam(text)
		if err != nil {
			t.Fatal(err)
		}
		options.Params = append(options.Params, param)
	}
	from, err := source.Open("builtin:gateway-class", workflows.Builtin())
	if err != nil {
		t.Fatal(err)
	}
	programs, err := compile.Load(from, options)
	if err != nil {
		t.Fatal(err)
	}
	return programs[0]
}

// populate gives each route a hostname, two rules and a Service with three endpoints, ten routes to a namespace.
func (c *largeClass) populate(t testing.TB, routes int, certificate tls.Certificate) {
	add := func(kind, namespace, name, rest string) {
		parsed, err := value.FromJSON(fmt.Sprintf(`{"kind": %q, "metadata": {"namespace": %q, "name": %q, "uid": %[3]q, "generation": 1,
			"creationTimestamp": "2030-01-01T00:00:00Z", "labels": {"kubernetes.io/service-name": %[3]q}}, %s}`, kind, namespace, name, rest))
		if err != nil {
			t.Fatal(err)
		}
		for key := range map[[3]string]bool{{kind}: true, {kind, namespace}: true, {kind, namespace, name}: true} {
			c.objects[key] = append(c.objects[key], parsed.(plugin.Object))
		}
	}
	key, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	encode := func(label string, content []byte) string {
		return base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: content}))
	}
	add("GatewayClass", "", "bigip", `"spec": {"controllerName": "f5.io/gateway-controller-name"}`)
	add("Secret", "kube-system", "bigip-login", `"apiVersion": "v1", "data": {"password": "aHVudGVyMg=="}`)
	add("Secret", "infra", "wild", fmt.Sprintf(`"apiVersion": "v1", "data": {"tls.crt": %q, "tls.key": %q}`,
		encode("CERTIFICATE", certificate.Certificate[0]), encode("PRIVATE KEY", key)))
	add("Gateway", "infra", "edge", `"spec": {"gatewayClassName": "bigip", "addresses": [{"type": "IPAddress", "value": "192.0.2.10"}],
		"listeners": [{"name": "https", "protocol": "HTTPS", "port": 443, "hostname": "*.example.com", "allowedRoutes": {"namespaces": {"from": "All"}},
		"tls": {"certificateRefs": [{"group": "", "kind": "Secret", "name": "wild"}]}}]}`)
	for i := range routes {
		namespace, name := fmt.Sprint("team-", i/10), fmt.Sprint("app-", i)
		backend := func(name string) string {
			return fmt.Sprintf(`{"group": "", "kind": "Service", "name": %q, "port": 80, "weight": 1}`, name)
		}
		add("HTTPRoute", namespace, name, fmt.Sprintf(`"spec": {"hostnames": ["%s.example.com"],
			"parentRefs": [{"group": "gateway.networking.k8s.io", "kind": "Gateway", "namespace": "infra", "name": "edge"}],
			"rules": [{"matches": [{"path": {"type": "PathPrefix", "value": "/"}}], "backendRefs": [%s]},
			{"matches": [{"path": {"type": "PathPrefix", "value": "/api"}, "headers": [{"type": "Exact", "name": "x-tier", "value": "gold"}]}],
			"backendRefs": [%[2]s, %s]}]}`, name, backend(name), backend(fmt.Sprint("app-", i^1))))
		add("Service", namespace, name, `"spec": {"type": "ClusterIP", "ports": [{"name": "http", "port": 80, "protocol": "TCP"}]}`)
		add("EndpointSlice", namespace, name, fmt.Sprintf(`"addressType": "IPv4", "ports": [{"name": "http", "port": 8080}],
			"endpoints": [{"addresses": ["10.%d.%d.1"]}, {"addresses": ["10.%[1]d.%[2]d.2"]}, {"addresses": ["10.%[1]d.%[2]d.3"]}]`, i/256, i%256))
	}
}

func (c *largeClass) run() interpreter.Result {
	c.secrets = &secret.Set{}
	env := &expression.Env{Now: time.Now, Secrets: c.secrets}
	setting := interpreter.Setting{Program: c.program, Session: c, Env: env, Calls: c.calls}
	setting.Outside.Cache = slowcall.NewCache(env.Now)
	return interpreter.Steps(context.Background(), setting, interpreter.Reconcile)
}

func (c *largeClass) Read(_ context.Context, q plugin.Query) ([]plugin.Object, error) {
	found := c.objects[[3]string{q.Kind, q.Namespace, q.Name}]
	for _, o := range found {
		c.secrets.AddObject(o)
	}
	return found, nil
}

func (c *largeClass) Self() plugin.Object                { return c.objects[[3]string{"GatewayClass"}][0] }
func (c *largeClass) Writes() int                        { return 0 }
func (c *largeClass) BeforeEffect(context.Context) error { return nil }

func (c *largeClass) SetFinalizer(context.Context, string, bool) error { return nil }

func (c *largeClass) SetStatus(context.Context, plugin.Object, plugin.StatusChange) error { return nil }

func (*largeClass) Patch(_ context.Context, target plugin.Object, _ map[string]any) (plugin.Object, error) {
	return target, nil
}

func (*largeClass) FirstServed(context.Context, string, []string) (string, error) { return "", nil }

func (*largeClass) At(plugin.Reading) {}
func (*largeClass) Heard(string, any) {}
