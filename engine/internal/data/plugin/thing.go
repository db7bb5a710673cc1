package plugin

import (
	"context"
	"time"
)

// A Thing is a step.Thing, bound to a call.
type Thing struct {
	Identity
	// Stored marshals to all that is needed to remove it.
	Stored  any
	Connect func() (Service, error)
}

// Identity is step.Identity.
type Identity struct {
	Kind, Service, Name, Stem   string
	Assigned, Searchable, Keyed bool
}

// Findable reports whether the thing can be read with no id. Other subjects can then name it too.
func (i Identity) Findable() bool { return !i.Assigned || i.Searchable }

func (i Identity) String() string { return i.Kind + " " + i.Service + i.Name }

// Service is step.Service.
type Service interface {
	Find(ctx context.Context, id string) (*Found, error)
	Create(ctx context.Context, desired any, key string) (Receipt, error)
	Update(ctx context.Context, id string, desired any) (Receipt, error)
	Delete(ctx context.Context, id string) (Receipt, error)
}

// Found is step.Found.
type Found struct {
	ID    string
	Value any
}

// Receipt is step.Receipt.
type Receipt struct {
	ID    string
	Later bool
	Pause time.Duration
}

// Setback is step.Setback.
type Setback struct {
	Err      error
	NoEffect bool
	Pause    time.Duration
}

func (s *Setback) Error() string { return s.Err.Error() }
func (s *Setback) Unwrap() error { return s.Err }

// OwnOptions is step.OwnOptions.
type OwnOptions struct {
	Desired            any
	WriteOnly, Derived []string
	Keep               bool
	Adopt              func(live any) (bool, error)
	Every              time.Duration
}

// A Forecast is what a preview would do to a thing. Its text is not masked.
type Forecast struct {
	// Name is the thing's kind and address.
	Name string
	// Before is nil for a new thing, and After for one that is deleted. They have only the desired fields.
	Before, After any
	// Unread means that the service was not asked, so the thing may exist.
	Unread bool
}

type hiddenKey struct{}

// WithHidden has Hide add to a list.
func WithHidden(ctx context.Context, list *[]string) context.Context {
	return context.WithValue(ctx, hiddenKey{}, list)
}

// Hide is step.Hide.
func Hide(ctx context.Context, secrets []string) {
	if list, ok := ctx.Value(hiddenKey{}).(*[]string); ok {
		*list = append(*list, secrets...)
	}
}
