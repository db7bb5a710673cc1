// Package progress is the stored form of one subject's ticks, onces, timeouts and objects in other clusters. A firing
// is a tree with a Record for each step and item, which the interpreter fills in and package statesecret stores as
// JSON. Later releases must go on reading all of it.
package progress

import (
	"encoding/json"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Progress is all that is stored for one subject, or for a workflow that has no subjects.
type Progress struct {
	Subject mark.Subject `json:"subject,omitzero"`
	// Origin is the UID under which the subject first had a once, with its version if it started afresh.
	// The subject has it too, in its mark.Stamp.
	Origin string `json:"origin,omitempty"`
	// Former is the UID that the subject had before it was last restored.
	Former string `json:"former,omitempty"`
	// Kinds are those that its firings have applied. After a restore, nothing else would lead to those objects.
	Kinds []Kind `json:"kinds,omitempty"`
	// Elsewhere are its objects in other clusters, by their Name. Each is stored before it is created.
	Elsewhere map[string]Remote `json:"elsewhere,omitempty"`
	// Shares are the objects of others that it has set fields of, by their Name. Each is stored before it is written to.
	Shares map[string]*Share `json:"shares,omitempty"`
	// Things are what it owns outside the cluster, by a digest of their identity. Each is stored before it is made.
	Things map[string]*Thing `json:"things,omitempty"`
	// Timers are keyed by cron and item, and Onces by path and items.
	Timers map[string]*Timer `json:"timers,omitempty"`
	Onces  map[string]*Once  `json:"onces,omitempty"`
	// Webhooks are those that the workflow had when the timers were last looked at.
	Webhooks Webhooks `json:"webhooks,omitempty"`
	// Clocks say since when a reconcile's steps that have a timeout have failed to finish.
	Clocks map[string]time.Time `json:"clocks,omitempty"`
	// Status holds the unwritten changes to the subject's status, for ownership.Status. See EncodeStatus.
	Status []Value `json:"status,omitempty"`
	// Requests are the last few of `flowd trigger` that have been acted on.
	Requests []Request `json:"requests,omitempty"`
	// Left means that the subject stopped matching and was torn down, so that what its onces made may be gone.
	Left bool `json:"left,omitempty"`
	// Released means that an edit of the triggers let the subject go. Its onces are kept, in case that is undone.
	Released bool `json:"released,omitempty"`
	// Orphaning means that the subject is being deleted with --cascade=orphan. Its probe would go with its namespace.
	Orphaning bool `json:"orphaning,omitempty"`
	// Overdue is set while a teardown goes on without its subject.
	Overdue *Overdue `json:"overdue,omitempty"`
	// Unnoted means that a once has sent a request whose answer no reconcile has seen through. What the teardown needs of
	// the answer, such as an id, may not be on the subject yet.
	Unnoted bool `json:"unnoted,omitempty"`
	// Answered holds the keys of the steps that have had such an answer, and whose output a later step reads.
	Answered map[string]bool `json:"answered,omitempty"`
}

// Overdue is what is kept of a subject that was let go before its teardown had ended, so that its namespace could be deleted.
type Overdue struct {
	// Self is the subject as the workflow last saw it.
	Self Value `json:"self"`
	// NamespaceUID is that of the namespace, and Since is when its deletion began.
	NamespaceUID string    `json:"namespaceUID"`
	Since        time.Time `json:"since"`
	// Unwatched means that nothing showed whether the subject's objects are to stay.
	Unwatched bool `json:"unwatched,omitempty"`
	// Ended means that the teardown has finished or been given up, and only the objects are left.
	Ended bool `json:"ended,omitempty"`
}

// A Kind is one kind in one namespace, or in all if Namespace is empty.
type Kind struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
}

func (k Kind) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(k.APIVersion, k.Kind)
}

// A Remote is an object in another cluster.
type Remote struct {
	Cluster    plugin.Remote `json:"cluster"`
	APIVersion string        `json:"apiVersion"`
	Object     kube.Key      `json:"object"`
	// Order is that in its mark, for when the cluster cannot be reached.
	Order [2]int `json:"order"`
	// Fired means that a tick or once applied it. Promised means that an earlier flowd did, which promised to keep it.
	Fired    bool `json:"fired,omitempty"`
	Promised bool `json:"promised,omitempty"`
}

// Name tells it from the subject's other objects.
func (r Remote) Name() string {
	c, o := r.Cluster, r.Object
	return strings.Join([]string{c.Namespace, c.Name, c.Key, o.Group, o.Kind, o.Namespace, o.Name}, "/")
}

// A Request is a `flowd trigger` and how many timers and onces took it.
type Request struct {
	Name  string `json:"name"`
	Count int    `json:"count"`
}

// A Timer is the state of one cron for one subject and item.
type Timer struct {
	Cron string `json:"cron"`
	// FirstStep is the key of the cron's first step, by which a cron with no id is recognised after an edit.
	FirstStep string `json:"firstStep,omitempty"`
	// Former are the keys that its cron had before edits. What its ticks made under those is still its own.
	Former []string `json:"former,omitempty"`
	// Slots identifies the schedule, and is empty while the timer's `if` is false.
	Slots string `json:"slots,omitempty"`
	// Since is the last slot that was dealt with, or when the schedule was set.
	Since time.Time `json:"since,omitzero"`
	// Number counts the ticks that have begun, and Last is the slot of the latest.
	Number int64     `json:"number,omitempty"`
	Last   time.Time `json:"last,omitzero"`
	// Requested means that `flowd trigger` has asked for a tick.
	Requested bool `json:"requested,omitempty"`
	// Delivered is, for a webhook, the number in the inbox of the last delivery whose tick has begun, or that is Held.
	Delivered int64 `json:"delivered,omitempty"`
	// Held have the oldest first.
	Held   []Held  `json:"held,omitempty"`
	Firing *Firing `json:"firing,omitempty"`
	// Failure is that of the last tick to end.
	Failure *Failure `json:"failure,omitempty"`
}

// A Once is the memory of one step and item.
type Once struct {
	Path string `json:"path"`
	// Value is that of the firing in progress, else of the last, and Previous the one before.
	Value    Value   `json:"value,omitempty"`
	Previous Value   `json:"previous,omitempty"`
	Firing   *Firing `json:"firing,omitempty"`
	// Earlier is the output of the firings before, if the teardown reads it, for the steps that have given none since.
	Earlier Value `json:"earlier,omitempty"`
	// CutShort means that the last firing was wound up. Value is that of the one before, and empty if there was none.
	CutShort bool `json:"cutShort,omitempty"`
	// Again means that `flowd trigger --again` has asked for another firing.
	Again bool `json:"again,omitempty"`

	// Ended is when the last firing ended, or zero while one is in progress. The fields below describe that firing.
	Ended   time.Time `json:"ended,omitzero"`
	Output  Value     `json:"output,omitempty"`
	Failure *Failure  `json:"failure,omitempty"`
	// Unread are the ids of the steps in it whose outputs the first release did not keep. Output now says so itself.
	Unread []string `json:"unread,omitempty"`
	// Seen is what a firing that failed before changing anything had read. It begins anew if that changes.
	Seen *Seen `json:"seen,omitempty"`
	// Restarts counts the firings in a row that asked to start over.
	Restarts int `json:"restarts,omitempty"`
}

// Seen is a fingerprint of what a firing depended on.
type Seen struct {
	// Variables covers the workflow's text too.
	Variables string `json:"variables"`
	// Self is the subject as the firing left it.
	Self  string `json:"self,omitempty"`
	Reads []Read `json:"reads,omitempty"`
}

// A Read is a query and a hash of its answer.
type Read struct {
	APIVersion    string `json:"apiVersion"`
	Kind          string `json:"kind"`
	Namespace     string `json:"namespace,omitempty"`
	AllNamespaces bool   `json:"allNamespaces,omitempty"`
	Name          string `json:"name,omitempty"`
	Selector      string `json:"selector,omitempty"`
	Owned         bool   `json:"owned,omitempty"`
	Answer        string `json:"answer"`

	Cluster plugin.Remote `json:"cluster,omitzero"`
}

// A Firing is a tick or once that has begun and not ended.
type Firing struct {
	// Seed is random. Keys and random strings derive from it, so they are the same after a crash.
	Seed     string `json:"seed"`
	Teardown bool   `json:"teardown,omitempty"`
	// Timeout is set only for a tick.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Delivery is set only for the tick of a webhook.
	Delivery *Delivery `json:"delivery,omitempty"`
	// Variables are those that it began with.
	Variables Variables `json:"variables"`
	// Acted is set before the first effect. Until then, Seen records what the firing depends on.
	Acted bool  `json:"acted,omitempty"`
	Seen  *Seen `json:"seen,omitempty"`
	// Applied are the objects that it has applied and not deleted.
	Applied map[string]bool `json:"applied,omitempty"`
	// Answered is for a tick what that of the Progress is for onces.
	Answered map[string]bool `json:"answered,omitempty"`
	Record   Record          `json:"record"`
}

// Variables are what some steps need of the scope around them.
type Variables struct {
	// Root holds self, params and tick, each only if it must stay as it was.
	Root   map[string]Value `json:"root,omitempty"`
	Named  map[string]Value `json:"named,omitempty"`
	Steps  map[string]Value `json:"steps,omitempty"`
	Errors map[string]Value `json:"errors,omitempty"`
	// Cluster is the one that an enclosing step names, if any.
	Cluster plugin.Remote `json:"cluster,omitzero"`
}

// A Record is how far one step, or one item of it, has got. When it ends, all but its result is dropped.
type Record struct {
	// Order is its place among its steps or items.
	Order int `json:"order,omitempty"`
	// Let means that the output's keys are variables.
	Let bool `json:"let,omitempty"`
	// Leaves are the steps by which a group with no id is recognised after an edit.
	Leaves []string `json:"leaves,omitempty"`
	// Was is the key that such a group began under, if an edit has changed it.
	Was string `json:"was,omitempty"`
	// Began is set once its `if` has held.
	Began time.Time `json:"began,omitzero"`
	// Cluster is what the step's own `cluster` gave when it began.
	Cluster plugin.Remote `json:"cluster,omitzero"`
	// Accepted are the positions of the objects that it has applied, while others are refused.
	Accepted []int `json:"accepted,omitempty"`
	// Plans are what the step has decided, and Saw what its input, items or variables were computed from.
	Plans []json.RawMessage `json:"plans,omitempty"`
	Saw   *Saw              `json:"saw,omitempty"`
	// Asked means that the step has sent a request that changes something, and has had no answer.
	Asked bool `json:"asked,omitempty"`

	Steps   map[string]*Record `json:"steps,omitempty"`
	Items   map[string]*Record `json:"items,omitempty"`
	Finally *Finally           `json:"finally,omitempty"`

	Ended   bool `json:"ended,omitempty"`
	Skipped bool `json:"skipped,omitempty"`
	// Output is an Unread if nothing reads it. Before the end it is what the step foresaw, or for a loop that the output
	// of an item was lost.
	Output Value `json:"output,omitempty"`
	// Failure stopped the step, and Caught is one that onError went on from.
	Failure *Failure `json:"failure,omitempty"`
	Caught  *Failure `json:"caught,omitempty"`
}

// Saw holds the time and the subject that a step's input was computed from, so that it comes out the same again.
type Saw struct {
	Now  time.Time `json:"now"`
	Self Value     `json:"self,omitempty"`
}

// A Finally is stored when its group begins, so that it runs even if an edit removes it.
type Finally struct {
	Source    string    `json:"source"`
	Variables Variables `json:"variables"`
	// Record has begun once the group's steps have ended.
	Record Record `json:"record"`
}

// A Failure says why a step failed, with secrets masked.
type Failure struct {
	Step    string `json:"step,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message"`
	// OwnReason means that no group overrides Reason.
	OwnReason bool `json:"ownReason,omitempty"`
	// Anew asks for the once to start over, and Expired means that the timeout of a step around this one ran out.
	Anew    bool `json:"anew,omitempty"`
	Expired bool `json:"expired,omitempty"`
}
