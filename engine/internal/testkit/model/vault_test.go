package model

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
)

// These are the operations on the workflow that owns claims.

var volumeNames = []string{"a", "b"}

// A vault is what has been done to that workflow, and to its claims.
type vault struct {
	// misspelt and trigger are the slips in its steps and the edit of its trigger, as pairs of texts.
	misspelt, trigger []string
	// triggerEdited means that some claims may have been released.
	triggerEdited bool
	shut          map[string]bool

	// stock has the claims, by UID, that there were when flowd was last at rest or that a restore has brought.
	stock map[string]kube.Key
	// excused are the claims that their subject has given up at some moment since then.
	excused map[kube.Key]bool
	// approved has the UIDs of claims, and restored those of Widgets.
	approved, restored map[string]bool
}

func (w *scenario) openVault() {
	w.vault = &vault{
		shut: map[string]bool{}, stock: map[string]kube.Key{}, excused: map[kube.Key]bool{},
		approved: map[string]bool{}, restored: map[string]bool{},
	}
	w.flowd.use(append(w.flowd.files, "testdata/vault.yaml")...)
}

// claimsOf gives all that a Widget can have: that of its tier, and then one for each of volumeNames.
func (w *scenario) claimsOf(widget kube.Key) []kube.Key {
	keys := []kube.Key{kube.Claims.Key(widget.Namespace, widget.Name+"-data")}
	for _, volume := range volumeNames {
		keys = append(keys, kube.Claims.Key(w.name+"-c", widget.Namespace+"-"+widget.Name+"-"+volume))
	}
	return keys
}

// editClaims is a subject's own change, which may ask for fewer.
func (w *scenario) editClaims(s *slot) {
	volumes := slices.DeleteFunc(slices.Clone(volumeNames), func(string) bool { return w.dice.IntN(3) == 0 })
	before := w.askedFor(w.get(widgets, s.key()))
	w.setSpec(s, "tier: "+pick(w, []string{"gold", "gold", "free"})+", volumes: ["+strings.Join(volumes, ", ")+"]")
	after := w.askedFor(w.get(widgets, s.key()))
	w.excuse(slices.DeleteFunc(before, func(key kube.Key) bool { return slices.Contains(after, key) })...)
}

// slip replaces any earlier slip in the steps, perhaps by none.
func (w *scenario) slip(*slot) {
	tier, volumes := []string{"self.spec.tier", "self.spec.teir"}, []string{"self.spec.volumes", "self.spec.volumse"}
	w.vault.misspelt = pick(w, [][]string{nil, nil, tier, volumes, slices.Concat(tier, volumes)})
	w.rollOutVault()
}

// editTrigger shuts out one name, or every Widget, or none.
func (w *scenario) editTrigger(s *slot) {
	w.vault.trigger = pick(w, [][]string{nil, nil, {"nobody", s.name}, {"nobody", s.name}, {"!barred", "barred"}})
	w.vault.triggerEdited = w.vault.triggerEdited || w.vault.trigger != nil
	w.rollOutVault()
}

func (w *scenario) rollOutVault() {
	w.flowd.slips = slices.Concat(w.vault.misspelt, w.vault.trigger)
	w.note("edit the vault: %q", w.flowd.slips)
	w.rollOut()
}

// toggleVault changes an input, on which the claims of one namespace rest.
func (w *scenario) toggleVault(s *slot) { w.setVault(s.home, !w.vault.shut[s.home]) }

func (w *scenario) setVault(home string, shut bool) {
	w.note("shut the vault in %s: %t", home, shut)
	w.vault.shut[home] = shut
	w.patch(configMaps, configMaps.Key(home, "settings"), "{data: {vault: "+map[bool]string{true: "shut", false: "open"}[shut]+"}}")
}

// approveHeld approves what the status shows, however far behind that is.
func (w *scenario) approveHeld(*slot) {
	holds := w.held("vault")
	for _, claim := range w.list(kube.Claims, w.homes...) {
		if slices.Contains(namesIn(holds), claim.Key.String()) {
			w.vault.approved[claim.UID] = true
		}
	}
	if holds != nil {
		w.approve("vault", holds)
	}
}

// resolve approves what is held, or undoes its causes, or leaves it.
func (w *scenario) resolve() {
	switch w.dice.IntN(3) {
	case 0:
		held := namesIn(w.held("vault"))
		w.approveHeld(nil)
		w.awaitApproved(held)
	case 1:
		w.vault.misspelt, w.vault.trigger = nil, nil
		w.rollOutVault()
		for _, home := range slices.Sorted(maps.Keys(w.vault.shut)) {
			w.setVault(home, false)
		}
	}
}

func (w *scenario) awaitApproved(held []string) {
	w.await("the approved claims to go", func() bool {
		return !slices.ContainsFunc(w.list(kube.Claims, w.homes...), func(o *kube.Object) bool { return slices.Contains(held, o.Key.String()) })
	})
}
