// Package workflowstatus is the status that flowd writes for each workflow, and how the reports of shards are merged
// into it. Later releases must go on reading it.
package workflowstatus

import (
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

const (
	// annotation holds the Status of a workflow that is run from a file, on its state Secret.
	annotation = "flowd.dev/status"
	// evidenceAnnotation holds its Evidence and LeaseNamespace, so that an upgrade leaves the other as it was stored.
	evidenceAnnotation = "flowd.dev/evidence"
	// Manager is the field manager of its writes.
	Manager = kube.ManagerPrefix + "status"
)

// A State says how a subject, or one of its tasks, is doing. If its tasks differ, the earliest in this list counts.
type State string

// Running is a subject whose first run has not ended.
const (
	Failed  State = "failed"
	Waiting State = "waiting"
	Paused  State = "paused"
	Running State = "running"
	Ready   State = "ready"
)

// A Status describes a whole workflow.
type Status struct {
	ObservedGeneration int64              `json:"observedGeneration,omitempty"`
	Conditions         []metav1.Condition `json:"conditions,omitempty"`
	Tally
	Stuck []Stuck `json:"stuck,omitempty"`
	Held  []Held  `json:"held,omitempty"`
	// Warnings are those of all the parts.
	Warnings []Warning `json:"warnings,omitempty"`
	// Watches and Owns repeat what the state Secret has, for those who may not read it.
	Watches []statesecret.Trigger `json:"watches,omitempty"`
	Owns    []statesecret.Kind    `json:"owns,omitempty"`
	// Shards is empty unless there are several. Each writes its own part, and adds them all up.
	Shards []Part `json:"shards,omitempty"`
	// Evidence is in the parts instead, if there are any.
	Evidence Evidence `json:"evidence,omitempty"`
	// LeaseNamespace is where to see whether a flowd still runs the workflow. It is empty if that took no Lease.
	LeaseNamespace string `json:"leaseNamespace,omitempty"`
}

// A Tally sums up subjects.
type Tally struct {
	Subjects Counts    `json:"subjects"`
	LastTick time.Time `json:"lastTick,omitzero"`
	NextTick time.Time `json:"nextTick,omitzero"`
}

type Counts struct {
	Total   int `json:"total"`
	Ready   int `json:"ready"`
	Waiting int `json:"waiting"`
	Failed  int `json:"failed"`
	Paused  int `json:"paused"`
}

// A Stuck describes a task that waits or fails. Its text has secrets masked.
type Stuck struct {
	// Subject is zero for a run of the workflow itself, and Timer empty for a reconcile.
	Subject kube.Key  `json:"subject,omitzero"`
	Timer   string    `json:"timer,omitempty"`
	State   State     `json:"state"`
	Step    string    `json:"step,omitempty"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Since   time.Time `json:"since,omitzero"`
	// NextTry is zero if only a change starts it again.
	NextTry time.Time `json:"nextTry,omitzero"`
	// Backoff is the pause before that try, if it is a retry.
	Backoff metav1.Duration `json:"backoff,omitzero"`
	Leaving Leaving         `json:"leaving,omitempty"`
}

// Leaving says why a subject is being torn down. It is empty for one that is not.
type Leaving string

const (
	BeingDeleted Leaving = "deleted"
	Unmatched    Leaving = "unmatched"
)

// A Part is what one shard says of itself.
type Part struct {
	Shard      int   `json:"shard"`
	Of         int   `json:"of"`
	Generation int64 `json:"generation,omitempty"`
	// Problem is why the workflow as a whole does not work.
	Problem   Problem `json:"problem,omitzero"`
	Suspended bool    `json:"suspended,omitempty"`
	// Released means that the shard has let go of its subjects, for a Workflow that is being deleted.
	Released bool      `json:"released,omitempty"`
	Evidence Evidence  `json:"evidence,omitempty"`
	Warnings []Warning `json:"warnings,omitempty"`
	Tally
}

// A Problem is the reason and message of a condition that is False.
type Problem struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// A Report is all that one shard has to say.
type Report struct {
	Part
	Stuck          []Stuck
	Held           []Held
	Watches        []statesecret.Trigger
	Owns           []statesecret.Kind
	LeaseNamespace string
}

// On reads the status of a Workflow resource or a state Secret. A damaged status reads as empty.
func On(o *kube.Object) Status {
	text := []byte(o.Annotation(annotation))
	if o.Key.Kind != kube.Secrets.Kind {
		text, _ = json.Marshal(o.Content()["status"]) // Plain values always marshal.
	}
	var s Status
	if json.Unmarshal(text, &s) != nil {
		return Status{}
	}
	var apart evidenceApart
	if o.Key.Kind == kube.Secrets.Kind && json.Unmarshal([]byte(o.Annotation(evidenceAnnotation)), &apart) == nil {
		s.Evidence, s.LeaseNamespace = apart.Evidence, apart.LeaseNamespace
	}
	return s
}

type evidenceApart struct {
	Evidence       Evidence `json:"evidence,omitempty"`
	LeaseNamespace string   `json:"leaseNamespace,omitempty"`
}

// Patch returns the patch that writes the status over this version of an object, and whether that would change it.
func (s Status) Patch(o *kube.Object) (kube.Patch, bool) {
	metadata := map[string]any{"resourceVersion": o.Version}
	patch := kube.Patch{Resource: kube.Secrets, Key: o.Key, Manager: Manager, Body: map[string]any{"metadata": metadata}}
	if o.Key.Kind == kube.Secrets.Kind {
		evidence, _ := json.Marshal(evidenceApart{s.Evidence, s.LeaseNamespace}) // Plain fields always marshal.
		s.Evidence, s.LeaseNamespace = nil, ""
		text, _ := json.Marshal(s)
		metadata["annotations"] = map[string]any{annotation: string(text), evidenceAnnotation: string(evidence)}
		return patch, o.Annotation(annotation) != string(text) || o.Annotation(evidenceAnnotation) != string(evidence)
	}
	text, _ := json.Marshal(s)
	plain, _ := value.FromJSON(string(text))
	change := compare.Difference(value.Map(o.Content(), "status"), value.Map(plain))
	patch.Resource, patch.Status, patch.Body["status"] = kube.Workflows, true, change
	return patch, len(change) > 0
}
