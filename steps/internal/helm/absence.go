package helm

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// render changes neither the record nor the cluster.
//
// Some charts give an object only while lookup or .Capabilities shows it to be absent. Once it is made it would be
// pruned, and made again, without end. So the subject's own objects are hidden from a chart that gives them only then.
func (r Release) render(ctx context.Context, call *step.Call, stored record) (*rendering, error) {
	plain, err := r.renderHiding(ctx, call, stored, nil)
	if err != nil {
		return nil, err
	}
	hidden := lo.Filter(plain.ownSeen, func(live step.Object, _ int) bool {
		isRecord := isSecret(live) && live["type"] == recordType
		return !isRecord && runIn(live) == "" && !call.Kept(live) && !r.gives(plain, live)
	})
	for len(hidden) > 0 {
		trial, err := r.renderHiding(ctx, call, stored, hidden)
		if _, needsThem := errors.AsType[chartError](err); needsThem {
			break
		} else if err != nil {
			return nil, err
		}
		given := lo.Filter(hidden, func(live step.Object, _ int) bool { return r.gives(trial, live) })
		if len(given) == len(hidden) {
			return trial, nil
		}
		hidden = given
	}
	return plain, nil
}

// gives reports whether a rendering has a live object. It may give a cluster-scoped one any namespace.
func (r Release) gives(result *rendering, live step.Object) bool {
	want := addressOf(live)
	return slices.ContainsFunc(result.objects, func(o step.Object) bool {
		return o["kind"] == want.Kind && textAt(o, "metadata", "name") == want.Name &&
			(want.Namespace == "" || want.Namespace == cmp.Or(textAt(o, "metadata", "namespace"), r.Namespace))
	})
}
