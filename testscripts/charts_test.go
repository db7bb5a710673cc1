package testscripts

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/yaml"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/textdiff"
)

// addCharts adds:
//
//	same-objects JSON YAML  compares a list of objects with what helm template printed, in order
//	serve-charts DIR [USER PASSWORD]  serves a folder as a chart repository at $CHARTS, and as a registry at $REGISTRY
//	chart-requests  prints the paths that it has answered since the last time
func addCharts(params *testscript.Params) {
	params.Cmds["same-objects"] = sameObjects
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[chartServerKey{}] = &chartServer{}
		return setUp(env)
	}
	params.Cmds["serve-charts"] = func(ts *testscript.TestScript, _ bool, args []string) {
		charts := ts.Value(chartServerKey{}).(*chartServer)
		charts.dir, charts.login = ts.MkAbs(args[0]), strings.Join(args[1:], ":")
		server := httptest.NewServer(charts)
		ts.Defer(server.Close)
		ts.Setenv("CHARTS", server.URL)
		ts.Setenv("REGISTRY", strings.TrimPrefix(server.URL, "http://"))
	}
	params.Cmds["chart-requests"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		settle(ts)
		charts := ts.Value(chartServerKey{}).(*chartServer)
		charts.mu.Lock()
		defer charts.mu.Unlock()
		fmt.Fprint(ts.Stdout(), charts.answered.String())
		charts.answered.Reset()
	}
}

func sameObjects(ts *testscript.TestScript, _ bool, args []string) {
	var got, want []step.Object
	ts.Check(json.Unmarshal([]byte(ts.ReadFile(args[0])), &got))
	for decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(ts.ReadFile(args[1])), 4096); ; {
		var o step.Object
		if decoder.Decode(&o) != nil {
			break
		} else if o != nil {
			want = append(want, o)
		}
	}
	for _, o := range got {
		// This one is for apply-object, and is not sent.
		if metadata := o["metadata"].(map[string]any); fmt.Sprint(metadata["annotations"]) == "map[flowd.dev/create-only:true]" {
			delete(metadata, "annotations")
		}
	}
	if got, want := lo.Must(step.ToYAML(got)), lo.Must(step.ToYAML(want)); got != want || len(got) < 10 {
		ts.Fatalf("the objects differ:\n%s", textdiff.Unified("helm", want, "flowd", got))
	}
}

type chartServerKey struct{}

// A chartServer is both a chart repository and the part of an OCI registry that pulling needs, with its token service.
type chartServer struct {
	dir, login string

	mu       sync.Mutex
	answered strings.Builder
}

var registryPath = regexp.MustCompile(`^/v2/charts/([\w-]+)/(manifests|blobs)/(.+)$`)

func (s *chartServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const token = "pull-token"
	user, password, _ := r.BasicAuth()
	parts := registryPath.FindStringSubmatch(r.URL.Path)
	switch {
	case parts != nil && s.login != "" && r.Header.Get("Authorization") != "Bearer "+token:
		w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer realm="http://%s/token",service="charts"`, r.Host))
		w.WriteHeader(http.StatusUnauthorized)
		return
	case parts == nil && s.login != "" && user+":"+password != s.login:
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	s.mu.Lock()
	fmt.Fprintln(&s.answered, r.Method, r.URL.Path)
	s.mu.Unlock()
	switch {
	case parts != nil:
		s.serveContent(w, r, parts[1], parts[3])
	case r.URL.Path == "/token":
		fmt.Fprintf(w, `{"token": %q}`, token)
	default:
		http.FileServer(http.Dir(s.dir)).ServeHTTP(w, r)
	}
}

func (s *chartServer) serveContent(w http.ResponseWriter, r *http.Request, name, reference string) {
	const manifestType = "application/vnd.oci.image.manifest.v1+json"
	digest := func(content string) string { return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(content))) }
	describe := func(kind, content string) string {
		return fmt.Sprintf(`{"mediaType": "application/vnd.cncf.helm.%s", "digest": %q, "size": %d}`, kind, digest(content), len(content))
	}
	for _, file := range lo.Must(filepath.Glob(filepath.Join(s.dir, name+"-*.tgz"))) {
		version := strings.TrimSuffix(strings.TrimPrefix(filepath.Base(file), name+"-"), ".tgz")
		archive, config := string(lo.Must(os.ReadFile(file))), fmt.Sprintf(`{"name": %q, "version": %q}`, name, version)
		manifest := fmt.Sprintf(`{"schemaVersion": 2, "mediaType": %q, "config": %s, "layers": [%s]}`,
			manifestType, describe("config.v1+json", config), describe("chart.content.v1.tar+gzip", archive))
		byReference := map[string]string{version: manifest, digest(manifest): manifest, digest(config): config, digest(archive): archive}
		if content, found := byReference[reference]; found {
			w.Header().Set("Content-Type", lo.Ternary(content == manifest, manifestType, "application/octet-stream"))
			w.Header().Set("Content-Length", fmt.Sprint(len(content)))
			w.Header().Set("Docker-Content-Digest", digest(content))
			fmt.Fprint(w, content)
			return
		}
	}
	http.NotFound(w, r)
}
