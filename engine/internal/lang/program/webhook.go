package program

import (
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/schema"
)

// A Webhook is a webhook trigger.
type Webhook struct {
	// Key names it in stored deliveries and, if it has steps, names its timers.
	Key string
	// Secret is in the workflow's namespace, and SecretKey is the key of it that deliveries are verified with.
	Secret, SecretKey string
	// If is nil if not given. It sees self and request.
	If *template.Condition
	// Tick holds its steps, and is among the program's Crons. It is nil for a webhook that wakes the reconcile.
	Tick    *Cron
	Timeout time.Duration
	// Written is the trigger in its document.
	Written *schema.Trigger
}

// WokenByWebhook reports whether some webhook has no steps of its own.
func (p *Program) WokenByWebhook() bool {
	return slices.ContainsFunc(p.Webhooks, func(w *Webhook) bool { return w.Tick == nil })
}
