package cli_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// An issuer gives ID tokens, each for a refresh token that works once. It passes the requests that have its latest ID
// token on to a cluster.
type issuer struct {
	*httptest.Server
	mu      sync.Mutex
	issued  int
	idToken string
}

func idToken(expires time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expires.Unix())) + ".x"
}

func newIssuer(t *testing.T, c *cluster) *issuer {
	server, err := url.Parse(c.Config().Host)
	check(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(c.Config())
	check(t, err)
	i, routes := &issuer{}, http.NewServeMux()
	routes.HandleFunc("/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"token_endpoint": "https://%s/token"}`, r.Host)
	})
	routes.HandleFunc("/token", func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		defer i.mu.Unlock()
		if r.FormValue("refresh_token") != fmt.Sprint("refresh-", i.issued) {
			http.Error(w, "invalid_grant", http.StatusBadRequest)
			return
		}
		i.issued, i.idToken = i.issued+1, idToken(time.Now().Add(time.Hour))
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"access_token": "unused", "id_token": %q, "refresh_token": "refresh-%d"}`, i.idToken, i.issued)
	})
	routes.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		if _, token := i.latest(); r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, "Unauthorized", http.StatusUnauthorized)
			return
		}
		r.Header.Del("Authorization")
		proxy.ServeHTTP(w, r)
	})
	i.Server = httptest.NewTLSServer(routes)
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) latest() (issued int, idToken string) {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.issued, i.idToken
}

// kubeconfig has an ID token that has expired, and more fields for its user.
func (i *issuer) kubeconfig(refreshToken, more string) string {
	ca := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw}))
	return fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}],
 clusters: [{name: c, cluster: {server: %[1]q, certificate-authority-data: %[2]q}}],
 users: [{name: u, user: {%[5]s auth-provider: {name: oidc, config: {idp-issuer-url: %[1]q, idp-certificate-authority-data: %[2]q,
  client-id: flowd, id-token: %[3]q, refresh-token: %[4]q}}}}]}`, i.URL, ca, idToken(time.Unix(1, 0)), refreshToken, more)
}

const readsElsewhere = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: elsewhere}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: Secret, namespace: default, selector: kubeconfig}
  steps:
    - cluster: {secret: {name: "${{ self.metadata.name }}"}}
      uses: get-object
      with: {apiVersion: v1, kind: Namespace, name: default}
`

func TestOnlyFlowdsOwnKubeconfigMayUseOIDC(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t), t.TempDir()
	i := newIssuer(t, c)
	write(t, dir+"/w.yaml", readsElsewhere)
	write(t, dir+"/config", i.kubeconfig("refresh-0", ""))

	// The expired token is refreshed, and the new ones are saved.
	p := start(t, dir, "run", "w.yaml", "--kubeconfig", "config")
	p.awaitLog("started", 1)
	saved, err := clientcmd.LoadFromFile(dir + "/config")
	check(t, err)
	_, token := i.latest()
	if have := saved.AuthInfos["u"].AuthProvider.Config; have["id-token"] != token || have["refresh-token"] != "refresh-1" {
		t.Errorf("the kubeconfig has %v", have)
	}
	if status := start(t, dir, "status", "--kubeconfig", "config"); status.exitCode() != 0 {
		t.Error("a second command cannot use the saved tokens")
	}

	// The same in a Secret neither asks the issuer nor gets flowd's own token, which client-go keeps by server and issuer.
	for name, more := range map[string]string{"alone": "", "beside": "token: wrong,"} {
		check(t, c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: %s, labels: {kubeconfig: ""}},
 stringData: {value: %q}}`, name, i.kubeconfig("refresh-1", more))))
	}
	p.awaitLog("default/alone.*auth-provider and files are not used", 1)
	p.awaitLog("default/beside.*asked for the client to provide credentials", 1)
	p.stop()
	if issued, _ := i.latest(); issued != 1 {
		t.Errorf("the issuer gave %d tokens, want 1", issued)
	}

	write(t, dir+"/spent", i.kubeconfig("refresh-0", ""))
	spent := start(t, dir, "status", "--kubeconfig", "spent")
	if code, said := spent.exitCode(), read(t, spent.stderr); code != 1 || !strings.Contains(said, "failed to refresh token") {
		t.Errorf("with a spent refresh token flowd exits with %d and says %q", code, said)
	}
}
