package script

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/kube"
)

// installs follows the CRDs that flowd writes. While the server is establishing one, flowd has nothing to do and is not
// yet at rest, and a script could not apply an object of that kind.
type installs struct{ unchecked atomic.Bool }

func (i *installs) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(sent *http.Request) (*http.Response, error) {
		if sent.Method == http.MethodPatch && strings.Contains(sent.URL.Path, "/"+kube.CRDs.Plural+"/") {
			defer i.unchecked.Store(true)
		}
		return next.RoundTrip(sent)
	})
}

// ended reports whether the server was already known to be done with them. If not, it looks again.
func (i *installs) ended(ctx context.Context, server func() *rest.Config) bool {
	if !i.unchecked.Swap(false) {
		return true
	}
	var crds kube.Page
	client, err := kube.NewClient(server())
	if err == nil {
		crds, err = client.List(ctx, kube.CRDs, "", metav1.ListOptions{})
	}
	if err != nil || slices.ContainsFunc(crds.Objects, isBeingEstablished) {
		i.unchecked.Store(true)
	}
	return false
}

func isBeingEstablished(crd *kube.Object) bool {
	status := func(condition string) any { return object.Condition(crd.Content(), condition)["status"] }
	return status("Established") != "True" && status("NamesAccepted") != "False"
}
