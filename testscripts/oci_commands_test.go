package testscripts

import (
	"context"
	"crypto/rand"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/youmark/pkcs8"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	"flowd.dev/flowd/internal/scripthook"
)

type ociKey struct{}

// addOCI adds the commands that start with oci. docs/quick-create.md lists them.
func addOCI(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[ociKey{}] = &ociCloud{}
		return setUp(env)
	}
	for name, do := range map[string]func(*ociCloud, *testscript.TestScript, []string){
		"oci":          (*ociCloud).start,
		"oci-key":      (*ociCloud).exportKey,
		"oci-fault":    (*ociCloud).breakDown,
		"oci-up":       func(c *ociCloud, _ *testscript.TestScript, _ []string) { c.setFault("", nil) },
		"oci-requests": (*ociCloud).printRequests,
		"oci-provider": (*ociCloud).playProvider,
	} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			c := ts.Value(ociKey{}).(*ociCloud)
			if negated || (c.sessions == nil) != (name == "oci") {
				ts.Fatalf("oci comes first and once, and none of its commands takes !")
			}
			settle(ts)
			do(c, ts, args)
		}
	}
}

// start is `oci [FILE...]`. It starts the stand-in at $OCI and with TLS at $OCI_WORKLOAD, and does `oci-key pkcs1`.
// A file maps IDs to subnets, in JSON.
func (c *ociCloud) start(ts *testscript.TestScript, files []string) {
	c.hooks, c.sessions, c.changed = scripthook.Of(ts), map[string]ociSession{}, make(chan struct{})
	for _, file := range files {
		ts.Check(json.Unmarshal([]byte(ts.ReadFile(file)), &c.subnets))
	}
	server, workload := httptest.NewServer(c), httptest.NewTLSServer(c)
	ts.Defer(func() {
		c.setFault("", nil)
		server.Close()
		workload.Close()
	})
	ts.Setenv("OCI", server.URL)
	ts.Setenv("OCI_WORKLOAD", workload.URL)
	ts.Setenv("OCI_WORKLOAD_CA_BASE64", base64.StdEncoding.EncodeToString([]byte(asPEM("CERTIFICATE", workload.Certificate().Raw))))
	c.exportKey(ts, []string{"pkcs1"})
}

// exportKey is `oci-key pkcs1|pkcs8|unknown [PASSPHRASE]`. It puts the user's key, or one that OCI does not know, in
// $OCI_KEY_BASE64, quoted in $OCI_KEY_YAML, and one line of it in $OCI_KEY_LINE.
func (c *ociCloud) exportKey(ts *testscript.TestScript, args []string) {
	block, passphrase := &pem.Block{Type: "RSA PRIVATE KEY"}, []byte(strings.Join(args[1:], " "))
	switch encrypted := len(passphrase) > 0; {
	case args[0] == "unknown":
		block.Bytes = x509.MarshalPKCS1PrivateKey(ociInstanceKey())
	case args[0] == "pkcs1" && encrypted:
		//nolint:staticcheck // Many keys for OCI are encrypted in this old way.
		block = orPanic(x509.EncryptPEMBlock(rand.Reader, block.Type, x509.MarshalPKCS1PrivateKey(ociUserKey()), passphrase, x509.PEMCipherAES128))
	case args[0] == "pkcs1":
		block.Bytes = x509.MarshalPKCS1PrivateKey(ociUserKey())
	case args[0] == "pkcs8" && encrypted:
		block = &pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: orPanic(pkcs8.MarshalPrivateKey(ociUserKey(), passphrase, nil))}
	case args[0] == "pkcs8":
		block = &pem.Block{Type: "PRIVATE KEY", Bytes: orPanic(x509.MarshalPKCS8PrivateKey(ociUserKey()))}
	default:
		ts.Fatalf("usage: oci-key pkcs1|pkcs8|unknown [PASSPHRASE]")
	}
	text := pem.EncodeToMemory(block)
	ts.Setenv("OCI_KEY_BASE64", base64.StdEncoding.EncodeToString(text))
	ts.Setenv("OCI_KEY_YAML", strconv.Quote(string(text)))
	ts.Setenv("OCI_KEY_LINE", strings.Split(string(text), "\n")[10])
}

// breakDown is `oci-fault STATUS|hang|down [REGEXP]`, for all requests or those whose path matches.
func (c *ociCloud) breakDown(ts *testscript.TestScript, args []string) {
	if len(args) == 0 || !regexp.MustCompile(`^(\d{3}|hang|down)$`).MatchString(args[0]) {
		ts.Fatalf("usage: oci-fault STATUS|hang|down [REGEXP]")
	}
	c.setFault(args[0], regexp.MustCompile(strings.Join(args[1:], "")))
}

// printRequests is `oci-requests`. It prints those since it was last used, sorted and without repeats, as METHOD PATH
// as SIGNER.
func (c *ociCloud) printRequests(ts *testscript.TestScript, _ []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	out := ts.Stdout() // Asking for it drops the last command's output, even if there is no request.
	for _, request := range slices.Compact(slices.Sorted(slices.Values(c.requests))) {
		fmt.Fprintln(out, request)
	}
	c.requests = nil
}

// playProvider is `oci-provider NAMESPACE/NAME FILE [COUNT]`. It sends the OCICluster a JSON patch, or its first
// operations.
func (c *ociCloud) playProvider(ts *testscript.TestScript, args []string) {
	if len(args) < 2 {
		ts.Fatalf("usage: oci-provider NAMESPACE/NAME FILE [COUNT]")
	}
	var operations []json.RawMessage
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[1])), &operations))
	if len(args) > 2 {
		operations = operations[:orPanic(strconv.Atoi(args[2]))]
	}
	config, err := clientcmd.RESTConfigFromKubeConfig([]byte(ts.ReadFile(ts.Getenv("KUBECONFIG"))))
	ts.Check(err)
	namespace, name, _ := strings.Cut(args[0], "/")
	resource := schema.GroupVersionResource{Group: "infrastructure.cluster.x-k8s.io", Version: "v1beta2", Resource: "ociclusters"}
	_, err = dynamic.NewForConfigOrDie(config).Resource(resource).Namespace(namespace).Patch(
		context.Background(), name, types.JSONPatchType, orPanic(json.Marshal(operations)), metav1.PatchOptions{FieldManager: "provider"})
	ts.Check(err)
}
