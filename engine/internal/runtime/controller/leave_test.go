package controller_test

import (
	"fmt"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
)

const (
	stateSecret = "flowd.default.w"

	owning = `
	triggers: [{watch: {apiVersion: example.com/v1, kind: Widget, selector: team=blue}}]
	steps: [{uses: apply-object, with: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${{ self.metadata.name }}'}}}}]
	teardown: [{uses: note, with: {text: teardown, then: '${{ self.spec.then ?? omit }}'}}]`
	blue, red = "metadata: {labels: {team: blue}}", "metadata: {labels: {team: red}}"
)

func TestHowASubjectLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		leave            func(*harness)
		tornDown, exists bool
	}{
		"deleted":               {func(h *harness) { h.delete(widgets, "a") }, true, false},
		"it stops matching":     {func(h *harness) { h.put(widgets, "a", red) }, true, true},
		"deleted while down":    {func(h *harness) { h.stop(); h.delete(widgets, "a"); h.start(owning) }, true, false},
		"relabelled while down": {func(h *harness) { h.stop(); h.put(widgets, "a", red); h.start(owning) }, true, true},
		"an edit lets it go":    {func(h *harness) { h.start(strings.Replace(owning, "blue", "red", 1)) }, false, true},
	} {
		inVirtualTime(t, name, func(h *harness) {
			h.start(owning)
			h.put(widgets, "a", blue)
			h.expectExists(configMaps, "a", true)
			c.leave(h)
			h.advance(minute)
			h.expectExists(configMaps, "a", !c.tornDown)
			h.expectExists(widgets, "a", c.exists)
			if tornDown := len(h.times("teardown")) > 0; tornDown != c.tornDown {
				h.t.Errorf("the teardown ran: %t", tornDown)
			}
			if left := h.get(widgets, "a"); left != nil && len(left.Finalizers()) > 0 || h.report().Subjects.Total > 0 {
				h.t.Errorf("it has kept its finalizer, or still counts as a subject: %+v\n%s", h.report().Subjects, &h.log)
			}
		})
	}

	inVirtualTime(t, "nothing is deleted until the teardown has finished", func(h *harness) {
		h.start(owning)
		h.put(widgets, "a", blue+"\nspec: {then: wait}")
		h.delete(widgets, "a")
		h.advance(hour)
		h.expectExists(configMaps, "a", true)
		h.put(widgets, "a", "spec: {then: finish}")
		h.expectRuns("teardown", 0, hour)
		h.expectExists(configMaps, "a", false)
		h.expectExists(widgets, "a", false)
	})
}

func TestTheBrakeCountsAllSubjectsBeforeAnyDeletes(t *testing.T) {
	renamed := strings.Replace(owning, "name }}'", "name }}-new'", 1)
	for subjects, held := range map[int]bool{10: false, 11: true} {
		inVirtualTime(t, fmt.Sprint(subjects), func(h *harness) {
			expectAll := func(exist bool) {
				h.t.Helper()
				for i := range subjects {
					h.expectExists(configMaps, fmt.Sprint("w", i), exist)
				}
			}
			h.start(owning)
			for i := range subjects {
				h.put(widgets, fmt.Sprint("w", i), blue)
			}
			h.start(renamed)
			h.advance(minute)
			if expectAll(held); !held {
				return
			}
			h.start(renamed)
			h.advance(minute)
			expectAll(true)
			holds := h.report().Held
			if len(holds) != 1 || holds[0].Count() != subjects {
				h.t.Fatalf("after a restart the holds are %+v", holds)
			}
			h.put(kube.Secrets, stateSecret, "metadata: {annotations: {flowd.dev/approve: "+holds[0].Approval+"}}")
			expectAll(false)
		})
	}
}
