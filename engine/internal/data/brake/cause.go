package brake

// Reason is the reason of the condition and the event while deletes are held.
const Reason = "DeletesHeld"

// A Cause says why an object is to be deleted. The values are stored.
type Cause string

// Edit, Input and Unknown are counted against the bounds. The causes after them are always held.
const (
	// Meant is the subject's own change or deletion, or the passing of time.
	Meant Cause = ""
	Edit  Cause = "edit"
	// Input is a change to something that runs read.
	Input   Cause = "input"
	Unknown Cause = "unknown"
	// Stray is a subject that is missing, and was not seen to leave.
	Stray Cause = "stray"
	// Promised is an object in another cluster, applied by a release of flowd that promised never to delete those.
	Promised Cause = "promised"
	// Memory is a subject whose once memory has not arrived. Going on without it is as final as a delete.
	Memory Cause = "memory"
	// Doubt is a create outside the cluster whose outcome cannot be learnt. Going on may leave a duplicate or a leak.
	Doubt Cause = "doubt"
	// Stuck is a thing outside the cluster whose subject has gone with its namespace. Its delete is tried until it is approved to stay.
	Stuck Cause = "stuck"
)

// Counted reports whether the bounds apply.
func (c Cause) Counted() bool { return c == Edit || c == Input || c == Unknown }

// Group returns the cause that this one is counted and held with. Unknown goes with Input, because a change that one
// shard saw may be unknown to another.
func (c Cause) Group() Cause {
	if c == Unknown {
		return Input
	}
	return c
}

// Evidence is what a run knows of an object that it is about to prune or recreate.
type Evidence struct {
	// NamespaceGoing means that Kubernetes is deleting the object anyway.
	NamespaceGoing bool
	// Reshaped means that the subject's spec has other fields though nobody wrote it, as after an edit of its CRD.
	Reshaped bool
	// Relayed is the cause of a write that a tick has made to the subject since the object was wanted.
	Relayed Cause
	// Wanted means that this version of the workflow has applied the object since it started.
	Wanted bool

	// These say what has changed since that apply. OwnedChanged is about an owned object that a step reads.
	InputChanged, OwnedChanged, SubjectChanged bool

	// The rest matters only if Wanted is false. Open is the cause whose deletes were unfinished when flowd started.
	Open Cause
	// Reads means that the run depends on more than its subject and the time.
	Reads bool
	// Untraced means that the object was restored, or its mark is too old to show whether the subject was Reshaped.
	Untraced bool
}

// Attribute names the cause of a delete. If the subject and an input have both changed, the input counts.
func Attribute(e Evidence) Cause {
	switch {
	case e.NamespaceGoing:
		return Meant
	case !e.Wanted && e.Open != Meant:
		return e.Open
	case e.Relayed != Meant:
		return e.Relayed
	case e.Reshaped, !e.Wanted && (e.Reads || e.Untraced):
		return Unknown
	case !e.Wanted:
		return Meant
	// A subject's objects often change only because the subject did, as when its Deployment rolls.
	case e.InputChanged, e.OwnedChanged && !e.SubjectChanged:
		return Input
	}
	return Meant
}
