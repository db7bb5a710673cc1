package ownership

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// staleAnswers is how many answers that the last run did not ask for are kept, while no run gets to its end.
const staleAnswers = 1000

// A runHistory is what has changed between a subject's runs, and when. Runs are numbered from 1, and 0 means never.
type runHistory struct {
	run uint32
	// subjectChanged is the last run to find the subject changed by someone else, and reshaped by its CRD.
	subjectChanged, reshaped uint32
	// wroteSelf is the last run whose steps changed the subject, and atRest the first whose steps did not.
	wroteSelf, atRest uint32
	// pruned is the last run to name every object, and calm the last to do that and leave the subject as it was.
	pruned, calm uint32
	// ticked is the first run after a tick changed the subject for a cause that the brake counts, which is tickCause.
	ticked    uint32
	tickCause brake.Cause

	// version is the subject's after the last run, and basis is as of basisVersion.
	version, basisVersion string
	basis                 mark.Basis
	// answers are digests of what was last read, by a digest of the question.
	answers map[uint64]answer
	// changes has the latest change of each step's input.
	changes []inputChange
}

type answer struct {
	digest uint64
	run    uint32
}

// An inputChange is an answer that differs from the last one to the same question.
type inputChange struct {
	plugin.Reading
	run uint32
	// follows means that a change to the subject would explain it, as it does a change to the subject's own objects.
	follows bool
	id      uint64
	what    string
	where   brake.Change
}

// begin notes how a run finds its subject, which may be nil.
func (h *runHistory) begin(subject *kube.Object) {
	if h.run++; subject == nil {
		return
	}
	if h.version != "" && h.version != subject.Version {
		h.subjectChanged = h.run
	}
	if h.version = subject.Version; h.basisVersion != subject.Version {
		basis := mark.BasisOf(subject)
		if basis.Reshaped(h.basis) {
			h.reshaped = h.run
		}
		h.basis, h.basisVersion = basis, subject.Version
	}
}

// settled reports whether a mistake would have shown by now. One that reaches an object by way of the subject's status
// shows only in the second run. With feedback it may show in any run, until a whole one has left the subject alone.
func (h *runHistory) settled(feedback bool) bool {
	if feedback {
		return h.calm != 0
	}
	return h.atRest != 0
}

// forgetAnswers drops the answers that the run did not ask for. They are kept until a run has named every object,
// since one that waits does not get to all of its reads.
func (h *runHistory) forgetAnswers(asked int) {
	if h.pruned != h.run {
		if len(h.answers) <= asked+staleAnswers {
			return
		}
		// Any of those that are dropped could change unnoticed.
		h.note(inputChange{Reading: plugin.Reading{Used: true, Decides: true}})
	}
	if maps.DeleteFunc(h.answers, func(_ uint64, a answer) bool { return a.run != h.run }); len(h.answers) == 0 {
		h.answers = nil
	}
}

func (h *runHistory) note(c inputChange) {
	c.run = h.run
	at := slices.IndexFunc(h.changes, func(other inputChange) bool {
		return other.Step == c.Step && other.Decides == c.Decides && other.follows == c.follows
	})
	if at < 0 {
		h.changes = append(h.changes, c)
	} else if h.changes[at].run != h.run {
		h.changes[at] = c
	}
}

// TickWrote notes that a tick has changed the subject, with the cause of any delete that follows.
func (m *Memory) TickWrote(cause brake.Cause) {
	if cause != brake.Meant {
		m.history.ticked, m.history.tickCause = m.history.run+1, cause
	}
}

// An inputTracker compares what one run reads with what earlier runs read, and notes the changes in their history.
type inputTracker struct {
	history  *runHistory
	view     *view
	feedback bool

	// reading describes the step that is running.
	reading plugin.Reading
	// answers counts the run's reads and calls, and decides means that some may bear on which objects exist.
	answers int
	decides bool
	// queries are the reads of flowd's own cluster, and calls counts the outside calls of each step.
	queries []brake.Change
	calls   map[int]int
	// patchedSelf means that a step has patched the subject, and stepped that a reconcile's steps have ended.
	patchedSelf, stepped bool
}

// digest is the same in every replica, since shards add up the deletes of a change by its id.
func digest(texts ...string) uint64 {
	var sum xxhash.Digest
	sum.Reset()
	for _, text := range texts {
		_, _ = sum.WriteString(text) // It takes every write.
		_, _ = sum.WriteString("\x00")
	}
	return sum.Sum64()
}

// noteCall takes the output of a step that has called an outside service.
func (t *inputTracker) noteCall(request string, output any) {
	reading := t.reading
	if !reading.Used {
		return
	}
	nth := t.calls[reading.Step]
	put(&t.calls, reading.Step, nth+1)
	describe := func() (string, brake.Change) { return "the answer to step " + reading.Label, brake.Change{} }
	note := func(answer any) {
		text, _ := value.ToJSON(answer) // An output has been normalized, and so encodes.
		t.noteAnswer(reading, digest(request), digest(text), false, describe)
		// A request that holds the time or a token differs in each run, so it is also known by its place.
		t.noteAnswer(reading, digest(strconv.Itoa(reading.Step), strconv.Itoa(nth)), digest(text), true, describe)
	}
	// The keys that decide are compared apart, since others may differ in each answer, as a Date header does.
	if whole, isMap := output.(map[string]any); isMap && len(reading.DecidingKeys) > 0 {
		part := maps.Clone(whole)
		maps.DeleteFunc(part, func(key string, _ any) bool { return !slices.Contains(reading.DecidingKeys, key) })
		note(part)
		reading.Decides = false
	}
	note(output)
}

// noteRead takes the answer to a query. The name of flowd's own cluster is empty. The subject is no input.
func (t *inputTracker) noteRead(cluster string, query brake.Change, matching labels.Selector, found ...*kube.Object) {
	if !t.reading.Used {
		return
	}
	isSelf := func(key kube.Key) bool { return cluster == "" && t.view.subject.is(key) }
	asked := kube.Key{Group: t.view.subject.key.Group, Kind: query.Kind, Namespace: query.Namespace, Name: query.Name}
	if query.Name != "" && isSelf(asked) {
		return
	}
	var result uint64
	selector, owner := matching.String(), t.view.subject.owner.UID
	own := len(found) > 0 && owner != ""
	for _, o := range found {
		if !isSelf(o.Key) {
			result, own = result+digest(o.UID, o.Revision()), own && o.Mentions(owner)
		}
	}
	var where brake.Change
	if cluster == "" {
		t.queries, where = append(t.queries, query), query
	}
	question := digest(query.APIVersion, query.Kind, query.Namespace, query.Name, selector, cluster)
	t.noteAnswer(t.reading, question, result, own, func() (string, brake.Change) {
		return describeQuery(query, selector) + inCluster(cluster), where
	})
}

// noteServed takes the answer to which version of a kind a cluster serves.
func (t *inputTracker) noteServed(cluster, kind string, apiVersions []string, served string) {
	if t.reading.Used {
		t.noteAnswer(t.reading, digest(cluster, kind)+digest(apiVersions...), digest(served), false, func() (string, brake.Change) {
			return "the served versions of " + kind + inCluster(cluster), brake.Change{}
		})
	}
}

// noteServer takes a fact about a cluster's server.
func (t *inputTracker) noteServer(cluster, fact, answer string) {
	if t.reading.Used {
		t.noteAnswer(t.reading, digest(cluster, "server", fact), digest(answer), false, func() (string, brake.Change) {
			return "the server's " + fact + inCluster(cluster), brake.Change{}
		})
	}
}

func describeQuery(query brake.Change, selector string) string {
	if query.Name != "" {
		return kube.Key{Kind: query.Kind, Namespace: query.Namespace, Name: query.Name}.String()
	}
	text := "the list of " + query.Kind + " objects"
	if query.Namespace != "" {
		text += " in " + query.Namespace
	}
	if selector != "" {
		text += " with " + selector
	}
	return text
}

func (t *inputTracker) noteAnswer(
	reading plugin.Reading, question, result uint64, follows bool, describe func() (string, brake.Change),
) {
	h := t.history
	t.answers, t.decides = t.answers+1, t.decides || reading.Decides
	// Each step compares for itself, since one that decides nothing may be the first to see a change.
	key := question + digest(strconv.Itoa(reading.Step), strconv.FormatBool(reading.Decides))
	if last, known := h.answers[key]; known && last.digest != result {
		what, where := describe()
		id := digest(fmt.Sprint(question, last.digest, result))
		h.note(inputChange{Reading: reading, follows: follows, id: id, what: t.view.secrets.Mask(what), where: where})
	}
	put(&h.answers, key, answer{result, h.run})
}

func (t *inputTracker) stepsEnded(changedStatus bool) {
	if t.reading, t.stepped = (plugin.Reading{}), true; t.patchedSelf || changedStatus {
		t.history.wroteSelf = t.history.run
	}
}

func (t *inputTracker) provisional() bool {
	h := t.history
	return t.view.subject.changed() && (h.wroteSelf != 0 && h.atRest == 0 || t.feedback && h.wroteSelf == h.run)
}

// end notes in the history how the run left the subject.
func (t *inputTracker) end(ending outcome.Kind) {
	h := t.history
	if t.view.subject.object != nil {
		h.version = t.view.subject.object.Version
	}
	if t.stepped && ending != outcome.Pending && h.wroteSelf != h.run {
		if h.atRest = cmp.Or(h.atRest, h.run); h.pruned == h.run {
			h.calm = h.run
		}
	}
	h.forgetAnswers(t.answers)
}
