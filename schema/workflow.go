// Package schema is the Workflow document: its Go types, YAML with source positions, and diagnostics.
// It knows no cluster and no step, and does not look inside expressions.
//
// A field of type *[Node] holds a value as written, which may contain expressions.
package schema

// APIVersion is the apiVersion of a Workflow.
const APIVersion = "flowd.dev/v1alpha1"

// A Workflow is one document of that kind.
type Workflow struct {
	Origin
	APIVersion string   `json:"apiVersion" required:"true" enum:"flowd.dev/v1alpha1" doc:"Version of the workflow language."`
	Kind       string   `json:"kind" required:"true" enum:"Workflow" doc:"Always Workflow."`
	Metadata   Metadata `json:"metadata" required:"true" doc:"Name and namespace, by which the workflow is known."`
	Spec       Spec     `json:"spec" required:"true" doc:"What the workflow does, and when."`
}

// Metadata is the part of Kubernetes object metadata that an author writes.
type Metadata struct {
	Origin
	Name        string            `json:"name" required:"true" doc:"Name of the workflow."`
	Namespace   string            `json:"namespace" doc:"Namespace of the workflow. The default is the state namespace."`
	Labels      map[string]string `json:"labels" doc:"Labels of the Workflow resource."`
	Annotations map[string]string `json:"annotations" doc:"Annotations of the Workflow resource."`
}

// Spec says what a workflow does, and when.
type Spec struct {
	Origin
	Description        string            `json:"description" doc:"What the workflow does, in one sentence."`
	Params             map[string]Param  `json:"params" doc:"Settings by name, which --param overrides."`
	Imports            []string          `json:"imports" doc:"Files whose functions the workflow may call, each by a relative path."`
	Functions          *Node             `json:"functions" doc:"Values with parameters, each under a key such as name(a, b), for expressions to call."`
	API                *API              `json:"api" doc:"A kind of the workflow's own. It makes the CRD, and is the watch if there is no other."`
	Connections        *Node             `json:"connections" doc:"Outside services by name, each with its address and login, for steps to name. They may use params and self."`
	Triggers           []Trigger         `json:"triggers" doc:"What starts a run."`
	Steps              []Step            `json:"steps" doc:"What a run does, in order."`
	Teardown           []Step            `json:"teardown" doc:"Steps to run when a subject is deleted or stops matching."`
	ReadyCondition     *ReadyCondition   `json:"readyCondition" doc:"A condition that the engine keeps on self from the outcome of each run."`
	ServiceAccountName string            `json:"serviceAccountName" doc:"The ServiceAccount, in the workflow's namespace, that it acts as."`
	Files              map[string]string `json:"files" doc:"Text by path, in place of the files beside the workflow."`
	Suspend            *Node             `json:"suspend" doc:"If true, nothing new starts. It may use params."`
	Brake              *Node             `json:"brake" doc:"Bounds past which deletes are held until someone approves them, or false for none. It may use params."`
}

// A Param is a setting of a workflow.
type Param struct {
	Origin
	Type        string `json:"type" enum:"string,integer,number,boolean,list,array,map,object" doc:"Type of the value. The default is that of default, else string."`
	Default     *Node  `json:"default" doc:"Value to use if none is given. Without it the param is required."`
	Description string `json:"description" doc:"What the param sets, in one sentence."`
}

// A ReadyCondition may also be written as just its type.
type ReadyCondition struct {
	Origin
	Type   *Node `json:"type" required:"true" shorthand:"true" doc:"Type of the condition, such as Ready."`
	Reason *Node `json:"reason" doc:"Reason to give when it is True. The default is Reconciled."`
}

// A Trigger is a watch, a cron or a webhook. A watch takes none of the other fields.
type Trigger struct {
	Origin
	Watch   *Watch   `json:"watch" doc:"Reconciles each object that matches."`
	Cron    *Cron    `json:"cron" doc:"Ticks on a schedule."`
	Webhook *Webhook `json:"webhook" doc:"Ticks for each verified POST to /hooks/NAMESPACE/NAME. With no steps, it wakes the reconcile."`
	ID      string   `json:"id" doc:"Name of a cron's timer, or of a webhook's ticks."`
	If      *Node    `json:"if" doc:"A cron's timer runs only while this holds. A webhook takes only the deliveries for which it does."`
	For     *Node    `json:"for" doc:"Gives a cron a timer for each item."`
	Steps   []Step   `json:"steps" doc:"What the tick of a cron or a webhook does."`
}

// A Webhook says how deliveries are verified. Its fields may use only params and workflow.
type Webhook struct {
	Origin
	Secret  *Node `json:"secret" required:"true" doc:"Name of the Secret, in the workflow's namespace, that senders sign with or send as a bearer token."`
	Key     *Node `json:"key" doc:"Key of the Secret that holds the secret. The default is secret."`
	Timeout *Node `json:"timeout" doc:"Longest time that a tick may take. The default is 1h."`
}

// A Cron says when a trigger ticks. Its fields may use self and the trigger's loop variables.
type Cron struct {
	Origin
	Schedule *Node `json:"schedule" doc:"Five fields as in crontab, or a word such as @daily."`
	TimeZone *Node `json:"timeZone" doc:"IANA name of the schedule's time zone. The default is UTC."`
	Every    *Node `json:"every" doc:"A duration, in place of schedule. It may use tick.number, which is the coming tick's."`
	Missed   *Node `json:"missed" doc:"With latest, the default, the last missed slot fires. With skip, one that is over a minute late is dropped."`
	Jitter   *Node `json:"jitter" doc:"Delays ticks by up to this long, by an amount that is fixed for each timer."`
	Timeout  *Node `json:"timeout" doc:"Longest time that a tick may take. The default is 1h."`
}

// A Watch picks the subjects of a workflow. Apart from Where, its fields may use only params and workflow.
type Watch struct {
	Origin
	APIVersion *Node `json:"apiVersion" required:"true" doc:"Group and version of the kind, such as apps/v1."`
	Kind       *Node `json:"kind" required:"true" doc:"Kind of the objects."`
	Namespace  *Node `json:"namespace" doc:"Namespace to watch. The default is all of them."`
	Selector   *Node `json:"selector" doc:"Labels to match: kubectl's string form, or a LabelSelector."`
	Where      *Node `json:"where" doc:"A condition on self that a subject must meet."`
	Resync     *Node `json:"resync" doc:"Runs again after this long, even if nothing changed."`
	Debounce   *Node `json:"debounce" doc:"After a change, holds the run back until changes have paused for this long."`
	Coalesce   *Node `json:"coalesce" doc:"If true, all events fold into one run with no self."`
	Events     *Node `json:"events" doc:"With coalesce, those of create, update and delete that count."`
}

// A Step is exactly one of Uses, Steps and Let.
type Step struct {
	Origin
	ID      string `json:"id" doc:"Makes the output steps.<id>."`
	Uses    string `json:"uses" doc:"A plugin, or ./file.yaml, a file of steps."`
	With    *Node  `json:"with" doc:"The plugin's input, or the file's."`
	Steps   []Step `json:"steps" doc:"Makes this step a group of steps."`
	Finally []Step `json:"finally" doc:"Steps that run when the group ends, in a tick or under once."`
	Let     *Node  `json:"let" doc:"Names values for the later steps of this group."`
	If      *Node  `json:"if" doc:"The step is skipped unless this holds. With for, it is tested for each item."`
	For     *Node  `json:"for" doc:"Runs the step for each item: x in EXPR, k, v in EXPR, or a list of such heads."`
	After   *Node  `json:"after" doc:"The step makes no object until this holds. What exists is kept and repaired, and later steps go on. With for, it is tested for each item."`
	Prune   *Node  `json:"prune" doc:"True says that the step's objects are meant to be deleted when a ready() that they depend on changes. It may use params."`
	Once    *Node  `json:"once" doc:"Runs the step once for each subject, or each time this value changes."`
	OnError string `json:"onError" enum:"stop,continue" doc:"With continue, the run goes on and errors.<id> holds the message."`
	Reason  *Node  `json:"reason" doc:"Reason for the condition and the event if this step waits or fails."`
	Timeout *Node  `json:"timeout" doc:"Longest time that the step may take, waiting included."`
	Cluster *Node  `json:"cluster" doc:"Acts on the cluster whose kubeconfig is in a Secret: {secret: {namespace, name, key}}."`
}

// Origin says where a part of a document was written.
type Origin struct {
	// Node is nil if the part is absent.
	Node *Node
	// Incomplete means that some of the part was refused, so a field that seems to be missing may be there.
	Incomplete bool

	fields map[string]Entry
	// empty holds the keys that have no value and need one.
	empty []*Node
}

// Field returns the entry of a field that was given. Its Value is Invalid if it was refused.
func (o Origin) Field(name string) (entry Entry, given bool) {
	entry, given = o.fields[name]
	return entry, given
}
