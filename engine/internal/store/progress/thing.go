package progress

import (
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A Thing is something outside the cluster that the subject owns. It is stored before it is made.
type Thing struct {
	// Step names the plugin that can remove it, and Stored is what that needs. Cluster is the one that the step acted on.
	Step    string        `json:"step"`
	Stored  Value         `json:"stored"`
	Cluster plugin.Remote `json:"cluster,omitzero"`
	// Label is its kind and address, with secrets masked. Service, Name and Stem are digests.
	Kind    string `json:"kind"`
	Label   string `json:"label"`
	Service string `json:"service"`
	Name    string `json:"name"`
	Stem    string `json:"stem,omitempty"`
	// Shared means that other subjects could name it too, so its key in Things is a claim.
	Shared bool `json:"shared,omitempty"`

	// Owner is the UID of the subject when a run last named it. Basis and Order are as in a mark.
	Owner string     `json:"owner,omitempty"`
	Basis mark.Basis `json:"basis,omitzero"`
	Order int        `json:"order"`
	// Fired means that a tick or once made it. Released means that the workflow has let the subject go.
	Keep     bool `json:"keep,omitempty"`
	Fired    bool `json:"fired,omitempty"`
	Released bool `json:"released,omitempty"`
	// Doubled means that, since a run last named it, one has been adopted that may be the same thing at another address.
	Doubled bool `json:"doubled,omitempty"`

	// Key is random, and new each time that the thing is made. It is the idempotency key, and the brake's UID.
	Key string `json:"key"`
	// ID is the one that the service assigned.
	ID    string `json:"id,omitempty"`
	Stage Stage  `json:"stage,omitempty"`
	// Since is when the stage began, and Until ends a pause that the service asked for.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Request is the content of a create that may have to be repeated with its Key.
	Request Value `json:"request,omitempty"`
	// Sent has a digest of each plain field of a create that has had no answer.
	Sent map[string]string `json:"sent,omitempty"`
	// Missed is when that create was first found to have left no trace.
	Missed time.Time `json:"missed,omitzero"`
	// Former is the entry of a thing that seemed to be gone, which that create is to replace.
	Former *Thing `json:"former,omitempty"`
	// Written is a digest of what was last written, and empty while an update has had no answer.
	// Seen is one of how the service showed those fields afterwards or, while it is Updating, before.
	Written string `json:"written,omitempty"`
	Seen    string `json:"seen,omitempty"`
	// Visible is a digest of those desired fields that the service showed when the thing last settled. Drift clears it.
	Visible string `json:"visible,omitempty"`
	// Repeats counts how often an accepted update that never showed has been sent again.
	Repeats int `json:"repeats,omitempty"`
}

// A Stage is how far the last write to a Thing has got.
type Stage string

const (
	// Settled means that the thing was read after its last write.
	Settled Stage = ""
	// Asked means that a create may have been sent, and has had no answer.
	Asked Stage = "asked"
	// Created and Updated mean that the write had its answer, and the thing has not been read since.
	Created Stage = "created"
	Updated Stage = "updated"
	// Updating and Deleting mean that the service has accepted the work, and has yet to show it.
	Updating Stage = "updating"
	Deleting Stage = "deleting"
)

// Answered moves on to a stage, and drops what only an unanswered create needs.
func (t *Thing) Answered(stage Stage) {
	t.Stage, t.Request, t.Sent, t.Missed, t.Former = stage, nil, nil, time.Time{}, nil
}

// Deletable reports whether the thing goes when it is no longer wanted.
func (t *Thing) Deletable() bool { return !t.Keep && !t.Released }

// Claims reports whether the subject has a thing that no other may then own.
func (p *Progress) Claims(name string) bool {
	t := p.Things[name]
	return t != nil && t.Shared && !t.Released
}

// ReleaseThings gives all things up. They stay listed, so that the subject takes them back if the workflow returns.
func (p *Progress) ReleaseThings() {
	for _, t := range p.Things {
		t.Released = true
	}
}
