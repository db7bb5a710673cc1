package model

import (
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// A slot is a name that a Widget may have. Operations roll the same dice whatever they find, so a seed gives one list.
type slot struct {
	name, home string
	// counted says that its Widgets have the workflow's onces.
	counted bool
}

func (s *slot) key() kube.Key { return widgets.Key(s.home, s.name) }

var partNames = []string{"x", "y", "z"}

func pick[T any](w *scenario, from []T) T { return from[w.dice.IntN(len(from))] }

func (w *scenario) addSlot(counted bool) *slot {
	s := &slot{name: fmt.Sprint("w", len(w.slots)), home: pick(w, w.homes), counted: counted}
	w.slots = append(w.slots, s)
	return s
}

// randomSpec gives each field of a Widget's that may change.
func (w *scenario) randomSpec() []string {
	parts := slices.DeleteFunc(slices.Clone(partNames), func(string) bool { return w.dice.IntN(2) == 0 })
	return []string{
		"parts: [" + strings.Join(parts, ", ") + "]",
		fmt.Sprint("text: t", w.dice.IntN(1000)),
		"target: " + pick(w, w.homes),
		fmt.Sprint("mirrored: ", w.dice.IntN(3) == 0),
	}
}

func (w *scenario) createWidget(s *slot) {
	spec := fmt.Sprintf("{%s, counted: %v, tier: gold, volumes: [a]}", strings.Join(w.randomSpec(), ", "), s.counted)
	w.note("create %s %s", s.key(), spec)
	content := identified(widgets, s.key(), w.parse("{metadata: {labels: {scenario: "+w.name+"}}, spec: "+spec+"}"))
	if err := w.user.Create(w.t.Context(), widgets, "user", content); apierrors.IsAlreadyExists(err) {
		w.note("  it exists")
	} else {
		w.check(err)
	}
}

func (w *scenario) editWidget(s *slot) { w.setSpec(s, pick(w, w.randomSpec())) }

func (w *scenario) setSpec(s *slot, fields string) {
	w.note("edit %s {%s}", s.key(), fields)
	w.patch(widgets, s.key(), "{spec: {"+fields+"}}")
}

func (w *scenario) unlabel(s *slot) {
	w.note("unlabel %s", s.key())
	w.left(w.patch(widgets, s.key(), "{metadata: {labels: {scenario: null}}}"))
}

func (w *scenario) label(s *slot) {
	w.note("label %s", s.key())
	if o := w.patch(widgets, s.key(), "{metadata: {labels: {scenario: "+w.name+"}}}"); o != nil && !o.Terminating() {
		w.teardowns.cameBack(o)
	}
}

func (w *scenario) deleteWidget(s *slot) {
	w.note("delete %s", s.key())
	before := w.get(widgets, s.key())
	w.remove(widgets, s.key())
	w.left(before)
}

func (w *scenario) move(s *slot) {
	w.deleteWidget(s)
	s.home = pick(w, w.homes)
	w.createWidget(s)
}

// drift changes or deletes a child that a reconcile keeps, if it is there.
func (w *scenario) drift(s *slot) {
	resource, key := configMaps, configMaps.Key(s.home, s.name+"-"+pick(w, partNames))
	if home := pick(w, w.homes); w.dice.IntN(2) == 0 {
		resource, key = kube.Secrets, kube.Secrets.Key(home, s.name+"-export")
	}
	change := pick(w, []string{"{data: {text: ZHJpZnQ=}}", "{data: {text: null}}", "delete"})
	if w.note("drift %s: %s", key, change); change == "delete" {
		w.remove(resource, key)
	} else {
		w.patch(resource, key, change)
	}
}

// copyChild makes a bystander that has the labels and annotations of a child, if that is there.
func (w *scenario) copyChild(s *slot) {
	key := configMaps.Key(s.home, s.name+"-"+pick(w, partNames))
	w.note("copy %s", key)
	if child := w.get(configMaps, key); child != nil {
		metadata := child.Content()["metadata"].(map[string]any)
		text, err := value.ToJSON(map[string]any{"metadata": map[string]any{"labels": metadata["labels"], "annotations": metadata["annotations"]}})
		w.check(err)
		w.addBystander(configMaps, configMaps.Key(s.home, fmt.Sprint(key.Name, "-copy", len(w.bystanders))), text)
	}
}

func (w *scenario) addBystander(resource kube.Resource, key kube.Key, fields string) {
	w.create(resource, key, fields)
	w.bystanders[key] = w.get(resource, key).Version
}

// addBystanders makes those that look like a subject, or like a child.
func (w *scenario) addBystanders() {
	for _, home := range w.homes {
		w.addBystander(widgets, widgets.Key(home, "unlabelled"), "{spec: {parts: [x], text: t, mirrored: true, target: "+home+"}}")
		w.addBystander(configMaps, configMaps.Key(home, "w0-other"), "{metadata: {labels: {role: part}}, data: {text: mine}}")
		w.addBystander(kube.Secrets, kube.Secrets.Key(home, "w0-x"), "{metadata: {labels: {flowd.dev/workflow: "+w.name+".parts}}}")
	}
}

func (w *scenario) editSettings(s *slot) {
	change := fmt.Sprintf("{data: {colour: c%d}}", w.dice.IntN(1000))
	w.note("edit the settings in %s: %s", s.home, change)
	w.patch(configMaps, configMaps.Key(s.home, "settings"), change)
}

func (w *scenario) editWorkflow(*slot) {
	w.note("edit the workflow to edition %d", w.flowd.edition+1)
	w.flowd.edition++
	w.rollOut()
}

// rollOut may leave a replica with an earlier version.
func (w *scenario) rollOut() {
	w.flowd.load()
	for _, p := range w.someProcesses() {
		p.receive()
	}
}

func (w *scenario) catchUp(*slot) {
	w.note("every replica gets the last edit")
	w.flowd.deliver()
}

// someProcesses are all, or one of several.
func (w *scenario) someProcesses() []*process {
	all := w.flowd.processes
	if len(all) == 1 || w.dice.IntN(2) == 0 {
		return all
	}
	one := pick(w, all)
	w.note("  only %s", one.name)
	return []*process{one}
}

// restart stops or kills flowd, and may change something while it is down.
func (w *scenario) restart(s *slot) {
	w.restartAround(s, mix{w.createWidget, w.editWidget, w.unlabel, w.label, w.deleteWidget, w.move, w.drift, w.editWorkflow, w.slip, w.editTrigger})
}

func (w *scenario) restartAround(s *slot, meanwhile mix) {
	end := (*process).kill
	if w.dice.IntN(3) == 0 {
		w.note("stop flowd")
		end = (*process).stop
	} else {
		w.note("kill flowd")
	}
	for _, p := range w.someProcesses() {
		end(p)
	}
	for range w.dice.IntN(3) {
		pick(w, meanwhile)(s)
	}
	w.note("start flowd")
	w.flowd.start()
}

func (w *scenario) restartServer() {
	w.note("restart the API server")
	w.check(w.RestartAPIServer(w.t.Context()))
	// Custom resources are served a little later.
	eventually(func() bool {
		_, err := w.user.Exists(w.t.Context(), widgets, widgets.Key(w.name, "none"))
		return err == nil
	})
}

// A mix lists operations to pick from. One that is listed more often is likelier.
type mix []func(*slot)

func (m mix) with(weight int, operation func(*slot)) mix {
	return append(m, slices.Repeat(mix{operation}, weight)...)
}

// pause counts flowd's requests, so that the next operation falls in the middle of a run on a fast machine as on a slow
// one.
func (w *scenario) pause() { w.pauseFor(w.dice.Int64N(12)) }

func (w *scenario) pauseFor(requests int64) {
	until, idle := w.flowd.answered.Load()+requests, 0
	within(time.Second, 2*time.Millisecond, func() bool {
		if w.flowd.inFlight.Load() == 0 {
			idle++
		}
		return w.flowd.answered.Load() >= until || idle > 25
	})
}

// flap has a subject come back while flowd is tearing it down.
func (w *scenario) flap(s *slot) {
	w.unlabel(s)
	w.pause()
	w.label(s)
}

func (w *scenario) churn(operations int) {
	w.perform(operations, mix{}.with(5, w.createWidget).with(8, w.editWidget).with(3, w.unlabel).with(3, w.label).with(3, w.flap).with(2, w.deleteWidget).
		with(3, w.move).with(5, w.drift).with(1, w.copyChild).with(1, w.editSettings).with(1, w.editWorkflow).with(1, w.restart).
		with(2, w.editClaims).with(2, w.slip).with(1, w.editTrigger).with(1, w.toggleVault).with(1, w.approveHeld).with(1, w.catchUp))
}

// blunder changes no subject in a way that would excuse the loss of a claim.
func (w *scenario) blunder(operations int) {
	mishaps := mix{}.with(3, w.slip).with(1, w.editTrigger).with(1, w.toggleVault).with(2, w.editWidget).with(1, w.catchUp)
	w.perform(operations, mishaps.with(2, func(s *slot) { w.restartAround(s, mishaps) }))
}

func (w *scenario) perform(operations int, all mix) {
	s := pick(w, w.slots)
	for range operations {
		// Races need several operations on one Widget.
		if w.dice.IntN(2) == 0 {
			s = pick(w, w.slots)
		}
		pick(w, all)(s)
		w.pause()
	}
}
