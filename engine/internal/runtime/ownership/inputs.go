package ownership

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// staleAnswers is how many answers that the last run did not ask for are kept, while no run gets to its end.
const staleAnswers = 1000

// A trail is what has changed between a subject's runs, and when. It tells the brake why an object is to go.
// Runs are numbered from 1, and zero means never.
type trail struct {
	run uint32
	// subjectChanged is the last run to find a change by someone else, and reshaped one by the subject's schema.
	subjectChanged, reshaped uint32
	// wroteSelf is the last run whose steps changed the subject, and atRest the first whose steps did not.
	wroteSelf, atRest uint32
	// pruned is the last run to name every object, and calm the last to do that and leave the subject as it was.
	pruned, calm uint32
	// ticked is the first run after the last tick whose write to the subject may not be meant, and tickCause says why.
	ticked    uint32
	tickCause brake.Cause

	// version is the subject's after the last run, and basis is as of basisVersion.
	version, basisVersion string
	basis                 mark.Basis
	// answers are digests of what was last read, by a digest of the question.
	answers map[uint64]answer
	// changes has the latest of each step.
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
	// follows means that a change to the subject would explain it, as it does one to the subject's own objects.
	follows bool
	id      uint64
	what    string
	where   brake.Change
}

// begin notes how a run finds its subject, which may be nil.
func (t *trail) begin(subject *kube.Object) {
	if t.run++; subject == nil {
		return
	}
	if t.version != "" && t.version != subject.Version {
		t.subjectChanged = t.run
	}
	if t.version = subject.Version; t.basisVersion != subject.Version {
		basis := mark.BasisOf(subject)
		if basis.Reshaped(t.basis) {
			t.reshaped = t.run
		}
		t.basis, t.basisVersion = basis, subject.Version
	}
}

// rested reports whether a slip would have shown by now. It may reach an object by way of the subject's status,
// and so only in the second run. With feedback that may be any run, until a whole one has left the subject alone.
func (t *trail) rested(feedback bool) bool {
	if feedback {
		return t.calm != 0
	}
	return t.atRest != 0
}

// forgetAnswers drops those that the run did not ask for. Until a run has named every object they are kept,
// since one that waits does not get to all of its reads.
func (t *trail) forgetAnswers(asked int) {
	if t.pruned != t.run && len(t.answers) <= asked+staleAnswers {
		return
	}
	if t.pruned != t.run {
		t.note(inputChange{Reading: plugin.Reading{Used: true, Decides: true}})
	}
	if maps.DeleteFunc(t.answers, func(_ uint64, a answer) bool { return a.run != t.run }); len(t.answers) == 0 {
		t.answers = nil
	}
}

func (t *trail) note(c inputChange) {
	c.run = t.run
	at := slices.IndexFunc(t.changes, func(other inputChange) bool {
		return other.Step == c.Step && other.Decides == c.Decides && other.follows == c.follows
	})
	if at < 0 {
		t.changes = append(t.changes, c)
	} else if t.changes[at].run != t.run {
		t.changes[at] = c
	}
}

// A runReads is what one run has read so far.
type runReads struct {
	reading plugin.Reading
	answers int
	// queries are those of flowd's own cluster.
	queries []brake.Change
	// decides means that some of it may bear on which objects exist.
	decides bool
	// calls counts the outside calls of each step.
	calls map[int]int
	// patchedSelf and setStatus say that a step has written to the subject, or may have.
	patchedSelf, setStatus bool
}

// At implements plugin.Session.
func (s *Session) At(reading plugin.Reading) { s.read.reading = reading }

// Heard implements plugin.Session.
func (s *Session) Heard(request string, output any) {
	reading := s.read.reading
	if !reading.Used {
		return
	}
	nth := s.read.calls[reading.Step]
	put(&s.read.calls, reading.Step, nth+1)
	describe := func() (string, brake.Change) { return "the answer to step " + reading.Label, brake.Change{} }
	note := func(reading plugin.Reading, answer any) {
		result := digestOfValue(answer)
		s.noteAnswer(reading, digest(request), result, false, describe)
		// A request that holds the time or a token is a new one in each run, though it asks the same.
		s.noteAnswer(reading, digest([2]int{reading.Step, nth}), result, true, describe)
	}
	// Other keys may differ in each answer, as a header with the time does.
	if whole, isMap := output.(map[string]any); isMap && len(reading.DecidingKeys) > 0 {
		part := maps.Clone(whole)
		maps.DeleteFunc(part, func(key string, _ any) bool { return !slices.Contains(reading.DecidingKeys, key) })
		note(reading, part)
		reading.Decides = false
	}
	note(reading, output)
}

// noteRead is told of each query that has been answered, in any cluster.
func (s *Session) noteRead(query brake.Change, matching labels.Selector, found ...*kube.Object) {
	home := cmp.Or(s.home, s)
	if !home.read.reading.Used {
		return
	}
	var result uint64
	selector := matching.String()
	own := len(found) > 0 && s.run.Owner.UID != ""
	for _, o := range found {
		if s.isSelf(o.Key) {
			continue
		}
		result, own = result+digest([2]string{o.UID, o.Version}), own && o.Mentions(s.run.Owner.UID)
	}
	if query.Name != "" && s.isSelf(kube.Key{Group: s.run.Key.Group, Kind: query.Kind, Namespace: query.Namespace, Name: query.Name}) {
		return
	}
	if s.home == nil {
		s.read.queries = append(s.read.queries, query)
	}
	home.noteAnswer(home.read.reading, digest(query)+digest([2]string{selector, s.farName}), result, own, func() (string, brake.Change) {
		if s.home != nil {
			return describeQuery(query, selector) + " in the cluster of Secret " + s.farName, brake.Change{}
		}
		return describeQuery(query, selector), query
	})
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

func (s *Session) noteAnswer(reading plugin.Reading, question, result uint64, follows bool, describe func() (string, brake.Change)) {
	t := &s.run.Memory.trail
	s.read.answers, s.read.decides = s.read.answers+1, s.read.decides || reading.Decides
	// Each step compares for itself, since one that decides nothing may be the first to see a change.
	key := question + digest(reading.Step) + digest(reading.Decides)
	if last, known := t.answers[key]; known && last.digest != result {
		what, where := describe()
		t.note(inputChange{Reading: reading, follows: follows, id: digest([3]uint64{question, last.digest, result}), what: s.Mask(what), where: where})
	}
	put(&t.answers, key, answer{result, t.run})
}

// StepsEnded comes between a reconcile's steps and the engine's own part of it.
func (s *Session) StepsEnded() {
	s.read.reading = plugin.Reading{}
	if s.read.patchedSelf || s.read.setStatus && len(compare.Difference(statusOf(s.first.Content()), statusOf(s.self))) > 0 {
		s.run.Memory.trail.wroteSelf = s.run.Memory.trail.run
	}
	s.stepped = true
}

// TickWrote is told of a tick that has changed the subject, with the cause of any delete that follows.
func (m *Memory) TickWrote(cause brake.Cause) {
	if cause != brake.Meant {
		m.trail.ticked, m.trail.tickCause = m.trail.run+1, cause
	}
}

// Provisional reports whether the run has changed the subject in a way by which the next may come to other objects.
func (s *Session) Provisional() bool {
	t := &s.run.Memory.trail
	return s.ChangedSubject() && (t.wroteSelf != 0 && t.atRest == 0 || s.config.Feedback && t.wroteSelf == t.run)
}
