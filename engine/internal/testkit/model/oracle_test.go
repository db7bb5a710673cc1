package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/tools/overlay"
	"flowd.dev/flowd/engine/internal/tools/preview"
)

// teardowns are by the subject's UID.
type teardowns struct {
	// expected has each subject that has ever left, with its key if it must be torn down.
	expected map[string]kube.Key
	done     sync.Map
}

// left takes a Widget as it was when it left, or nil.
func (w *scenario) left(o *kube.Object) {
	if o == nil {
		return
	}
	w.excuse(w.claimsOf(o.Key)...)
	if w.teardowns.expected == nil {
		w.teardowns.expected = map[string]kube.Key{}
	}
	if w.teardowns.expected[o.UID] = (kube.Key{}); w.tearsDown(o) {
		w.teardowns.expected[o.UID] = o.Key
	}
}

// tearsDown reports whether a Widget has the finalizer of the workflow that has a teardown.
func (w *scenario) tearsDown(o *kube.Object) bool {
	return slices.Contains(o.Finalizers(), w.id("parts").Finalizer())
}

// cameBack excuses the teardown, as flowd may never have seen the subject leave.
func (t *teardowns) cameBack(o *kube.Object) {
	if _, left := t.expected[o.UID]; left {
		t.expected[o.UID] = kube.Key{}
	}
}

type findings []string

func (f *findings) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

// settle ends the faults, and returns what is wrong once flowd is quiet. The garbage collector gets grace to catch up.
func (w *scenario) settle(grace time.Duration) (wrong findings) {
	w.note("end the faults")
	w.faults.Set(nil)
	w.flowd.deliver()
	writes, wrote := w.flowd.writes.Load(), time.Now()
	// A flowd that goes on writing gets longer, in proportion to its work.
	limit := patience + time.Duration(len(w.slots))*time.Second
	quiet := false
	within(limit, 100*time.Millisecond, func() bool {
		if quiet = w.flowd.quiet(); quiet {
			w.approveRestoredTeardowns()
			wrong = w.inspect()
		}
		if now := w.flowd.writes.Load(); now != writes {
			writes, wrote, quiet = now, time.Now(), false
		}
		return quiet && (len(wrong) == 0 || time.Since(wrote) > grace) || time.Since(wrote) > patience
	})
	if !quiet {
		return append(w.inspect(), "flowd does not come to rest")
	}
	w.takeStock()
	return wrong
}

var scenarioKinds = []kube.Resource{widgets, configMaps, kube.Secrets, kube.ServiceAccounts, deployments, kube.Claims}

// inspect holds the whole of the scenario's namespaces against what they should be.
func (w *scenario) inspect() (wrong findings) {
	live := map[kube.Key]*kube.Object{}
	for _, resource := range scenarioKinds {
		for _, o := range w.list(resource, w.homes...) {
			live[o.Key] = o
		}
	}
	for key, version := range w.bystanders {
		if o := live[key]; o == nil || o.Version != version {
			wrong.add("the bystander %s was touched", key)
		}
		delete(live, key)
	}
	w.inspectLosses(live, &wrong)
	var inputs []objectfile.Document
	subjects := map[string]bool{}
	for key, o := range live {
		switch {
		case key.Kind == widgets.Kind:
			subjects[o.UID] = w.inspectWidget(o, &wrong)
			fallthrough
		case key.Name == "settings":
			if !o.Terminating() {
				inputs = append(inputs, objectfile.Of(o.Content(), ""))
			}
			fallthrough
		case key.Name == "default":
			delete(live, key)
		}
	}
	for _, want := range w.render(inputs) {
		key := kube.KeyOf(want)
		inspectChild(want, live[key], &wrong)
		delete(live, key)
	}
	w.inspectHolds(live, &wrong)
	for key, o := range live {
		wrong.add("%s is left over: %s", key, o.Annotation(mark.Annotation))
	}
	w.inspectProgress(subjects, &wrong)
	w.inspectTeardowns(&wrong)
	slices.Sort(wrong)
	return wrong
}

func (w *scenario) render(inputs []objectfile.Document) []map[string]any {
	options := preview.Options{Programs: w.flowd.programs, StateNamespace: w.name, Now: time.Now()}
	result, err := preview.Offline(w.t.Context(), options, overlay.Files{CRDs: w.crds, Objects: inputs})
	w.check(err)
	if err := result.Err(); err != nil {
		w.t.Fatal(err, result.Notes())
	}
	var text bytes.Buffer
	w.check(result.WriteJSON(&text))
	documents, err := objectfile.Read([]string{"-"}, &text)
	w.check(err)
	var objects []map[string]any
	for _, d := range documents {
		objects = append(objects, d.Content())
	}
	return objects
}

func (w *scenario) inspectWidget(o *kube.Object, wrong *findings) (isSubject bool) {
	isSubject = o.Labels().Has("scenario") && !o.Terminating()
	if isSubject && !w.tearsDown(o) || !isSubject && len(o.Finalizers()) > 0 {
		wrong.add("%s has the finalizers %v, and is a subject: %v", o.Key, o.Finalizers(), isSubject)
	}
	generation, _ := value.Field(o.Content(), "metadata", "generation")
	ready := map[string]any{"conditions": []any{map[string]any{"type": "Ready", "status": "True", "observedGeneration": generation}}}
	if isSubject && !holds(o.Content()["status"], ready) {
		wrong.add("%s is not ready at generation %v: %v", o.Key, generation, o.Content()["status"])
	}
	return isSubject
}

func inspectChild(want map[string]any, got *kube.Object, wrong *findings) {
	if got == nil {
		wrong.add("%s is missing", kube.KeyOf(want))
		return
	}
	if !holds(got.Content(), want) || !value.Equal(got.Content()["data"], want["data"]) {
		wrong.add("%s is %v, and render gives %v", got.Key, got.Content(), want)
	}
	if replicas, scaled := value.Field(got.Content(), "spec", "replicas"); scaled && replicas != int64(2) {
		wrong.add("%s has %v replicas, so its once did not take effect exactly once", got.Key, replicas)
	}
}

// holds allows got to have more keys, such as the server's defaults.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, _ := got.(map[string]any)
		return !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { return !holds(got[key], want[key]) })
	case []any:
		got, _ := got.([]any)
		return slices.EqualFunc(got, want, holds)
	}
	return value.Equal(got, want)
}

func (w *scenario) inspectProgress(subjects map[string]bool, wrong *findings) {
	for _, secret := range w.list(kube.Secrets, w.name) {
		var owner mark.Subject
		if json.Unmarshal([]byte(secret.Annotation("flowd.dev/subject")), &owner) == nil && !subjects[owner.UID] {
			wrong.add("the progress of %s is left over", owner.Key())
		}
	}
}

func (w *scenario) inspectTeardowns(wrong *findings) {
	for uid, key := range w.teardowns.expected {
		if _, done := w.teardowns.done.Load(uid); !done && key != (kube.Key{}) {
			wrong.add("%s left with no teardown", key)
		}
	}
	for uid := range w.teardowns.done.Range {
		if _, left := w.teardowns.expected[uid.(string)]; !left {
			wrong.add("the Widget %s was torn down, and never left", uid)
		}
	}
}
