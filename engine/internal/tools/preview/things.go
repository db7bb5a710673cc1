package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/internal/textdiff"
)

func (i interceptor) Offline() bool { return i.offline }

func (i interceptor) Foretell(f plugin.Forecast, secrets *secret.Set) {
	i.secrets[secrets], i.things[f.Name] = true, f
}

func (w *recordingHost) Own(ctx context.Context, thing plugin.Thing, options plugin.OwnOptions) (*plugin.Found, error) {
	found, err := w.Host.Own(ctx, thing, options)
	w.unmade = errors.Is(err, outside.ErrNotWritten)
	return found, err
}

// thingEffect says what would be done to a thing outside the cluster.
func (r *Result) thingEffect(f plugin.Forecast) string {
	switch {
	case f.After == nil:
		return "would delete " + f.Name
	case f.Unread:
		return "would create or update " + f.Name + ": " + r.maskedJSON(f.After)
	case f.Before == nil:
		return "would create " + f.Name + ": " + r.maskedJSON(f.After)
	}
	return "would update " + f.Name + ": " + r.maskedJSON(f.After)
}

func (r *Result) thingDiff(f plugin.Forecast) (string, error) {
	name, m := r.secrets.Mask(f.Name), masker{r.secrets}
	from, to := name, name
	if f.Before == nil {
		from = nothing
	} else if f.After == nil {
		to = nothing
	}
	old, oldErr := yamlText(m.earlier(value.Map(f.Before), value.Map(f.After)))
	next, nextErr := yamlText(m.known(f.After))
	if err := cmp.Or(oldErr, nextErr); err != nil || old != next {
		return textdiff.Unified(from, old, to, next), err
	}
	return fmt.Sprintf("--- %s\n+++ %s\n", from, to), nil
}
