package controller

import "time"

// A Clock gives workflows their time. Callbacks only queue a run.
type Clock interface {
	Now() time.Time
	// At calls do when Now reaches t, at once if it has.
	At(t time.Time, do func()) (cancel func())
	// Retry calls do after a back-off. It is apart from At so that a test's clock can stand still and errors yet pass.
	Retry(backoff time.Duration, do func()) (cancel func())
}

// SystemClock is the real time.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now().UTC() }

// At implements Clock.
func (c SystemClock) At(t time.Time, do func()) func() { return c.Retry(time.Until(t), do) }

// Retry implements Clock.
func (SystemClock) Retry(backoff time.Duration, do func()) func() {
	timer := time.AfterFunc(backoff, do)
	return func() { timer.Stop() }
}
