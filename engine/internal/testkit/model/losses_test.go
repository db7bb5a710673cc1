package model

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// These check that nothing which holds data goes without its subject's own change or an approval.

func (w *scenario) excuse(claims ...kube.Key) {
	if w.vault == nil {
		return
	}
	for _, key := range claims {
		w.vault.excused[key] = true
	}
}

// askedFor gives the claims that a Widget, which may be nil, has under the workflow as it was meant.
func (w *scenario) askedFor(widget *kube.Object) (claims []kube.Key) {
	if widget == nil || widget.Terminating() || !widget.Labels().Has("scenario") {
		return nil
	}
	all := w.claimsOf(widget.Key)
	if value.String(widget.Content(), "spec", "tier") == "gold" {
		claims = append(claims, all[0])
	}
	volumes, _ := value.Field(widget.Content(), "spec", "volumes")
	for _, volume := range volumes.([]any) {
		claims = append(claims, all[1+slices.Index(volumeNames, volume.(string))])
	}
	return claims
}

// takeStock notes the claims that exist, for the next check. A claim stays excused only if its subject does not want
// it.
func (w *scenario) takeStock() {
	if w.deletes.forget(); w.vault == nil {
		return
	}
	clear(w.vault.stock)
	clear(w.vault.excused)
	var asked []kube.Key
	for _, widget := range w.list(widgets, w.homes...) {
		asked = append(asked, w.askedFor(widget)...)
	}
	for _, claim := range w.list(kube.Claims, w.homes...) {
		if w.vault.stock[claim.UID] = claim.Key; !slices.Contains(asked, claim.Key) {
			w.excuse(claim.Key)
		}
	}
}

// inspectLosses counts a claim as lost if flowd has tried to delete it, or if it was in stock and has gone in any way.
func (w *scenario) inspectLosses(live map[kube.Key]*kube.Object, wrong *findings) {
	if w.vault == nil {
		return
	}
	lost := maps.Clone(w.vault.stock)
	maps.DeleteFunc(lost, func(uid string, key kube.Key) bool {
		return live[key] != nil && live[key].UID == uid && !live[key].Terminating()
	})
	for _, sent := range w.deletes.all() {
		if sent.plural == kube.Claims.Plural {
			lost[sent.uid] = kube.Claims.Key(sent.namespace, sent.name)
		}
	}
	for uid, key := range lost {
		if !w.vault.approved[uid] && !w.vault.excused[key] {
			wrong.add("%s went with no change of its subject and no approval", key)
		}
	}
}

// inspectHolds takes out of the objects that are left over the claims that are held, that an edit of the trigger
// released, or that flowd cannot know of. Nothing else may be held.
func (w *scenario) inspectHolds(leftOver map[kube.Key]*kube.Object, wrong *findings) {
	var held []string
	for _, p := range w.flowd.programs {
		held = append(held, namesIn(w.held(p.Name))...)
	}
	for key, o := range leftOver {
		if key.Kind != kube.Claims.Kind || o.Terminating() {
			continue
		}
		if at := slices.Index(held, key.String()); at >= 0 {
			held = slices.Delete(held, at, at+1)
		} else if m, _ := mark.Of(o); (!m.Released || !w.vault.triggerEdited) && !w.unknownToFlowd(o) {
			continue
		}
		delete(leftOver, key)
	}
	for _, name := range held {
		wrong.add("%s is held, and is no claim that is left over", name)
	}
}
