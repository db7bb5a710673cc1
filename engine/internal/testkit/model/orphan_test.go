package model

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
)

// In these tests a Widget is deleted with --cascade=orphan, and flowd acts on its part before it has heard of that.

// An unawareScenario has a flowd whose watch of Widgets can be held back.
type unawareScenario struct {
	*scenario
	slot *slot
	part *kube.Object

	lagging atomic.Bool
	// acted means that flowd, while it lagged, has had an answer about the part or the Widget.
	acted atomic.Bool
	// stalled means that a write is on its way, and goes on once the part is orphaned.
	stalled, orphaned atomic.Bool
}

// newUnawareScenario stalls the first write with this text, if there is one.
func newUnawareScenario(t *testing.T, stall string) *unawareScenario {
	u := &unawareScenario{}
	u.scenario, u.slot = calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if stall != "" && sends(r, http.MethodPatch, stall) && !u.stalled.Swap(true) {
			eventually(u.orphaned.Load)
		}
		reply, err := next.RoundTrip(r)
		switch path := r.URL.Path; {
		case err == nil && r.URL.Query().Has("watch") && strings.HasSuffix(path, "/widgets"):
			reply.Body = heldBody{reply.Body, r, &u.lagging}
		case u.lagging.Load() && (strings.HasSuffix(path, "/configmaps/w0-x") || strings.HasSuffix(path, "/widgets/w0")):
			u.acted.Store(true)
		}
		return reply, err
	})
	t.Cleanup(func() { u.lagging.Store(false) })
	u.part = u.get(configMaps, configMaps.Key(u.slot.home, "w0-x"))
	return u
}

func (u *unawareScenario) orphanThePart() {
	u.t.Helper()
	u.lagging.Store(true)
	u.check(u.user.DeleteByName(u.t.Context(), widgets, u.slot.key(), metav1.DeletePropagationOrphan))
	u.await("the collector", func() bool { return !u.isOrphaning() })
	u.orphaned.Store(true)
	u.await("flowd to act", u.acted.Load)
	u.lagging.Store(false)
	u.await("the Widget to go", func() bool { return u.get(widgets, u.slot.key()) == nil })

	if part := u.get(configMaps, u.part.Key); part == nil || part.UID != u.part.UID || len(part.OwnerReferences()) > 0 {
		u.t.Errorf("the part was deleted, or is left to the collector:\n%s", &u.history)
	}
}

func (u *unawareScenario) isOrphaning() bool {
	return slices.Contains(u.get(widgets, u.slot.key()).Finalizers(), metav1.FinalizerOrphanDependents)
}

func TestOrphaningIsNotRepairedAsDrift(t *testing.T) {
	t.Parallel()
	newUnawareScenario(t, "").orphanThePart()
}

func TestUpdateUnderWayDoesNotUndoOrphaning(t *testing.T) {
	t.Parallel()
	u := newUnawareScenario(t, `"text":"after"`)
	u.setSpec(u.slot, "text: after")
	u.await("the update", u.stalled.Load)
	u.orphanThePart()
}

func TestRunUnderWayDoesNotPruneAnOrphan(t *testing.T) {
	t.Parallel()
	u := newUnawareScenario(t, base64.StdEncoding.EncodeToString([]byte("after")))
	u.setSpec(u.slot, "parts: [], text: after")
	u.await("the write before the prune", u.stalled.Load)
	u.orphanThePart()
}
