// Package plugin is the engine's side of engine/step. The opaque types there have the same underlying types as Call,
// Lazy and Needs here, so the engine can fill them in by conversion, and the public package exports no way to do so.
// A step reaches the engine through a Host, which the interpreter builds on the Session that package ownership gives.
package plugin

import (
	"context"
	"errors"
	"net"
	"time"

	"k8s.io/apimachinery/pkg/labels"
)

// Object is a Kubernetes object as plain values. It may be shared with the cache, so nobody changes it.
type Object = map[string]any

// Cluster is all that one run can read or change in a cluster.
type Cluster interface {
	// Self is the subject with this run's changes, or nil if there is none.
	Self() Object
	// Read returns the matches by namespace and name, and makes the run depend on them.
	Read(context.Context, Query) ([]Object, error)
	// FirstServed returns the first of the apiVersions in which the server has a kind, or "".
	FirstServed(ctx context.Context, kind string, apiVersions []string) (string, error)
	ServerVersion(context.Context) (string, error)
	// Served lists each apiVersion, and each kind as apiVersion/kind.
	Served(context.Context) ([]string, error)
	// ConfirmUnserved takes an empty kind for the apiVersion as a whole.
	ConfirmUnserved(ctx context.Context, apiVersion, kind string) error
	// AppliedEarlier is step.Call.AppliedEarlier.
	AppliedEarlier(token string, objects []Object) bool
	// Postpone is step.Call.Postpone.
	Postpone(error) error
	Previewing() bool
	Note(message string)
	// Apply gives a result for each object, which is nil for one that failed.
	Apply(context.Context, []Object, ApplyOptions) ([]Object, error)
	Patch(ctx context.Context, target Object, mergePatch map[string]any) (Object, error)
	// SetFields gives a result for each target, which is nil for one that failed.
	SetFields(ctx context.Context, targets []Object, fields map[string]any, by Setter) ([]Object, error)
	Delete(ctx context.Context, target Object) (deleted bool, err error)
	SetStatus(ctx context.Context, target Object, change StatusChange) error
	SetFinalizer(ctx context.Context, name string, present bool) error
	Emit(context.Context, Event) error
	// Create makes an object that the subject does not own, and Made recognises one that it made.
	Create(context.Context, Object) (Object, error)
	Made(Object) bool
	Kept(Object) bool
	Replicas(ctx context.Context, target Object) (int64, error)
	SetReplicas(ctx context.Context, target Object, replicas int64) error
}

// ErrReplicasUnset says that a custom resource has no value at the path that its scale subresource shows.
var ErrReplicasUnset = errors.New("its count of replicas is unset")

// A Session is the Cluster as the interpreter sees it.
type Session interface {
	Cluster
	// Enter says which firing the requests that follow are for, or with nil that they are a plain reconcile's.
	Enter(*Firing)
	// At says which step the reads that follow are for.
	At(Reading)
	// Heard is told the output of a step that has called an outside service, which is an input just as a read is.
	Heard(request string, output any)
	// BeforeEffect does all that must precede a change to the world. The Session's own writes call it themselves.
	BeforeEffect(context.Context) error
	// Writes counts the writes that the server has accepted.
	Writes() int
	// StageStatus copies the unwritten status changes of firings into the progress, for the next checkpoint to store.
	StageStatus()
	// In gives the Session of another cluster for the current step. What concerns self still goes to this cluster.
	In(context.Context, Remote) (Session, error)
}

// A Reading says what may follow from the reads of one step.
type Reading struct {
	// Step is its position in the workflow, and Label its name in messages.
	Step  int
	Label string
	// Used means that later steps see its result, and Decides that this may bear on which objects they apply.
	Used, Decides bool
	// DecidingKeys narrows that to some keys of an outside answer, if it has any.
	DecidingKeys []string
}

// A Firing is a tick or once, at one of its steps.
type Firing struct {
	// ID identifies the firing, and Key this step of it. Both stay the same after a crash.
	ID, Key string
	// Scope goes into the marks of the objects that it applies.
	Scope             string
	IsTick, InFinally bool
	// BeforeEffect stores the firing's progress. Nothing is written unless it succeeds.
	BeforeEffect func(context.Context) error
}

// Work is step.Work.
type Work struct {
	Request  any
	Changes  bool
	Lasting  bool
	Label    string
	MostKept int
	Do       func(context.Context) (any, error)
}

// Host is all that a running step can reach.
type Host interface {
	Cluster
	Connector
	Variable(name string) any
	Conceal(result, source any)
	ConcealKeys(fields map[string]any)
	ConcealSeams(text string, seams []int)
	Joiner() Joiner
	Now() time.Time
	WakeAt(time.Time)
	Hide(any)
	IsSecret(any) bool
	Vouch(key, text string)
	Spend(work time.Duration) error
	Reserve(bytes int) error

	Key() string
	Remember(plan func() ([]byte, error)) ([]byte, error)
	Foresee(output any)

	Outside(context.Context, Work) (any, error)
	HoldOutside(until time.Time)
	Own(context.Context, Thing, OwnOptions) (*Found, error)
	Dialer() func(ctx context.Context, network, address string) (net.Conn, error)
}

// Query picks objects of one kind. An empty Namespace means the subject's, and a nil Selector everything.
type Query struct {
	APIVersion, Kind string
	Namespace        string
	AllNamespaces    bool
	Name             string
	Selector         labels.Selector
	// Owned picks only the subject's own objects. An empty Namespace or Kind then means all.
	Owned bool
}

// A Setter is the step that sets some fields. The interpreter fills it in.
type Setter struct {
	// Place is the same in each run, and differs from that of every other step and item.
	Place string
	// Step is the step's key, and Items are the keys of the loops' items around it.
	Step, Items string
	// HasStep reports whether the workflow has a step with a key.
	HasStep func(key string) bool
}

// The ways to treat an object that exists. Any other text means to update it always.
const (
	UpdateNever    = "never"
	UpdateRecreate = "recreate"
)

// ApplyOptions is step.ApplyOptions and the place of the step that applies.
type ApplyOptions struct {
	Keep    bool
	Adopt   func(live Object) (bool, error)
	Update  string
	Initial []string
	NoPrune bool
	// Step is the step's position in the workflow, which orders deletes after a restart.
	Step int
	// NotYet means that only an object which the subject already owns is applied. Any other gets a nil result.
	NotYet bool
}

// StatusChange is step.StatusChange.
type StatusChange struct {
	Fields     map[string]any
	Conditions []map[string]any
}

// Event is step.Event.
type Event struct{ Type, Reason, Message string }

// Call is what a step.Call holds.
type Call struct{ host Host }

// NewCall gives a value that converts to *step.Call.
func NewCall(host Host) *Call { return &Call{host} }

// HostOf is the inverse of NewCall.
func HostOf(call *Call) Host { return call.host }

// Evaluator computes an input with some more variables in scope, and stores it where into points.
type Evaluator func(vars map[string]any, into any) error

// Lazy is what every step.Lazy holds, and converts to each of them.
type Lazy struct {
	evaluate Evaluator
	uses     map[string]bool
}

// NewLazy gives a value that converts to any step.Lazy.
func NewLazy(uses map[string]bool, evaluate Evaluator) Lazy { return Lazy{evaluate, uses} }

// Uses reports whether the input mentions one of the step's variables.
func Uses(lazy Lazy, variable string) bool { return lazy.uses[variable] }

// EvaluatorOf is the inverse of NewLazy. It is nil for an input that was not given.
func EvaluatorOf(lazy Lazy) Evaluator { return lazy.evaluate }

// A Remote names another cluster by the Secret that holds its kubeconfig. The zero value is flowd's own cluster.
// It is stored with progress.
type Remote struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	// Key may be empty if the Secret has only one.
	Key string `json:"key,omitempty"`
}

func (r Remote) String() string { return "the cluster of Secret " + r.Namespace + "/" + r.Name }

// An Action is a kind of call that takes rights.
type Action int

// The actions are named after the methods of step.Needs.
const (
	Read Action = iota
	Apply
	Create
	Patch
	Delete
	SetStatus
	Scale
	Emit
	SetFields
	Own
	Token
)

// A Need is a call that a step may make. Its strings and its Body are values of package partial.
type Need struct {
	Action Action
	// Query has no Kind for self, and no Selector.
	Query
	// Body is the object to apply or create, or the patch.
	Body    Object
	Options ApplyOptions
	// AtHome means that it is in flowd's own cluster, and that an empty Namespace is the workflow's.
	AtHome bool
}

// Needs is what a step.Needs holds.
type Needs struct{ declared *Declared }

// Declared is the calls that a step says it may make, and the outputs that it may give.
type Declared struct {
	Needs   []Need
	Outputs []any
	// Study is nil while a workflow is loaded to be run, when an answer must be quick.
	Study *Study
}

// A Study is a command's wish for the whole of a step's answer, however long that takes.
type Study struct {
	// Dial is nil if the command opens no connection.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// Namespace is that of step.Needs.DefaultNamespace.
	Namespace string
	// Mistakes would fail every run, and Doubts say why the answer is not whole.
	Mistakes []error
	Doubts   []string
}

// NewNeeds gives a value that converts to *step.Needs.
func NewNeeds(declared *Declared) *Needs { return &Needs{declared} }

// DeclaredIn is the inverse of NewNeeds.
func DeclaredIn(needs *Needs) *Declared { return needs.declared }
