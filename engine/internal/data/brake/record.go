package brake

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"
)

// mostDetails keeps a hold small where each subject has read an object of its own.
const mostDetails = 5

// A Hold is a cause whose deletes wait for an approval.
type Hold struct {
	Cause Cause `json:"cause"`
	// Details name what changed, sorted. A later delete with one of them joins the hold.
	Details []string `json:"details,omitempty"`
}

// With returns the hold with more details, as far as there is room.
func (h Hold) With(details ...string) Hold {
	for _, detail := range details {
		if at, found := slices.BinarySearch(h.Details, detail); !found && detail != "" && len(h.Details) < mostDetails {
			h.Details = slices.Insert(slices.Clone(h.Details), at, detail)
		}
	}
	return h
}

// Covers reports whether a delete has this hold's cause.
func (h Hold) Covers(cause Cause, detail string) bool {
	return h.Cause == cause.Group() && (cause != Input || slices.Contains(h.Details, detail))
}

// String names the cause for people.
func (h Hold) String() string {
	details := strings.Join(h.Details, ", ")
	switch {
	case h.Cause == Edit && details != "":
		return "an edit of the workflow, " + details
	case h.Cause == Edit:
		return "an edit of the workflow"
	case h.Cause == Stray:
		return "strays, whose subject is missing and was not seen to leave"
	case h.Cause == Promised:
		return "objects in another cluster that an earlier release promised would stay"
	case h.Cause == Memory:
		return "subjects whose once memory or data has not arrived"
	case h.Cause == Doubt:
		return "things outside the cluster that may or may not have been made; first delete any that was"
	case h.Cause == Stuck:
		return "things outside the cluster that cannot be deleted so far; flowd goes on trying, and an approval gives up"
	case details != "":
		return "a change to " + details
	}
	return "a change that flowd did not see happen"
}

// Merged returns the holds with these among them, one for each cause.
func Merged(holds []Hold, more ...Hold) []Hold {
	holds = slices.Clone(holds)
	for _, h := range more {
		at, found := slices.BinarySearchFunc(holds, h, func(a, b Hold) int { return strings.Compare(string(a.Cause), string(b.Cause)) })
		if !found {
			holds = slices.Insert(holds, at, Hold{Cause: h.Cause})
		}
		holds[at] = holds[at].With(h.Details...)
	}
	return holds
}

// A Part is what one shard must know after a restart. Its lists are replaced, and never changed.
type Part struct {
	// Open is the cause of any delete that the shard finds before every subject has had a run.
	Open  Cause  `json:"open,omitempty"`
	Holds []Hold `json:"holds,omitempty"`
	// Approved holds digests of the UIDs of objects that may be deleted, until they have been.
	Approved []string `json:"approved,omitempty"`
	// Spent holds such digests of what an edit has been allowed to delete, for as long as it is Open in any shard.
	Spent []string `json:"spent,omitempty"`
}

func (p Part) empty() bool { return p.Open == Meant && len(p.Holds)+len(p.Approved)+len(p.Spent) == 0 }

// Inherited is the cause of a delete that a shard finds after it starts, or Meant if nothing was under way.
func (p Part) Inherited() Cause {
	switch {
	case p.Open == Edit || slices.ContainsFunc(p.Holds, func(h Hold) bool { return h.Cause == Edit }):
		return Edit
	case p.Open != Meant || len(p.Holds) > 0:
		return Unknown
	}
	return Meant
}

// A Record is the brake's part of a workflow's stored state. All but the Poll is zero while nothing is under way.
type Record struct {
	// Parts are by the index of a shard, of which there are Shards.
	Shards int          `json:"shards,omitempty"`
	Parts  map[int]Part `json:"parts,omitempty"`
	Poll   Poll         `json:"poll,omitzero"`
}

// Clone gives a copy that may be changed.
func (r Record) Clone() Record {
	r.Parts, r.Poll.Ballots = maps.Clone(r.Parts), maps.Clone(r.Poll.Ballots)
	return r
}

// Set replaces one shard's part.
func (r *Record) Set(index, shards int, part Part) {
	if r.Parts == nil {
		r.Parts = map[int]Part{}
	}
	r.Shards, r.Parts[index] = shards, part
	editing := r.isOpen(Edit)
	for index, part := range r.Parts {
		if !editing {
			part.Spent = nil
		}
		if r.Parts[index] = part; part.empty() {
			delete(r.Parts, index)
		}
	}
	if len(r.Parts) == 0 {
		r.Shards, r.Parts = 0, nil
	}
}

// Doubt opens the cause Unknown in every shard. It is for when owned objects are found that the state did not record.
func (r *Record) Doubt(shards int) {
	for index := range shards {
		part := r.Parts[index]
		part.Open = cmp.Or(part.Open, Unknown)
		r.Set(index, shards, part)
	}
}

// Doubted reports whether some shard still has the cause Unknown open.
func (r Record) Doubted() bool { return r.isOpen(Unknown) }

func (r Record) isOpen(cause Cause) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(r.Parts)), func(p Part) bool { return p.Open == cause })
}

// Holds are those of all shards.
func (r Record) Holds() (holds []Hold) {
	for _, index := range slices.Sorted(maps.Keys(r.Parts)) {
		holds = Merged(holds, r.Parts[index].Holds...)
	}
	return holds
}

// Start prepares the record for a shard that starts. The cause is Edit for a new version of the workflow, Unknown if
// its state was lost, and else Meant. An edit has all deletes counted anew, under the bounds that it brings.
func (r *Record) Start(shards int, cause Cause) {
	if cause != Meant || r.Poll.Shards != shards {
		r.Poll = Poll{Round: r.Poll.Round}
	}
	if cause == Meant && (r.Parts == nil || r.Shards == shards) {
		return
	}
	// Subjects may have moved between shards, so every shard gets all that was stored.
	all := Part{Open: cause}
	for _, index := range slices.Sorted(maps.Keys(r.Parts)) {
		part := r.Parts[index]
		if cause != Edit {
			all.Spent = append(all.Spent, part.Spent...)
		}
		if all.Approved = append(all.Approved, part.Approved...); all.Open != Edit && part.Open != Meant {
			all.Open = part.Open
		}
	}
	slices.Sort(all.Approved)
	if all.Approved = slices.Compact(all.Approved); cause != Edit {
		all.Holds = r.Holds()
	}
	r.Parts = nil
	for index := range shards {
		r.Set(index, shards, all)
		// These count wherever they are stored.
		all.Approved, all.Spent = nil, nil
	}
}

// ApprovalAnnotation holds the codes of the holds that someone has approved.
const ApprovalAnnotation = "flowd.dev/approve"

// ParseApprovals takes the annotation's value apart.
func ParseApprovals(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
