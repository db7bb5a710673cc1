package ownership

import (
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// secretCopies is how many times a Secret's text is in memory, with all the forms that are masked.
const secretCopies = 6

// A decoded holds the objects that a run has been shown. The run has claimed their memory, and decodes each only once.
type decoded struct {
	claim    *capacity.Claim
	contents map[*kube.Object]plugin.Object
}

// afford waits for the memory that decoding an object takes, and for the turn to do it.
func (d *decoded) afford(o *kube.Object) error {
	bytes := o.ContentBytes()
	if o.Key.GroupKind() == kube.Secrets.GroupKind() {
		bytes += secretCopies * o.Bytes()
	}
	err := d.claim.Take(bytes)
	if err == nil {
		d.claim.Work(time.Duration(2 * (bytes + o.Bytes())))
	}
	return err
}

// content is the object as steps see it.
func (d *decoded) content(o *kube.Object) (plugin.Object, error) {
	if d.contents[o] == nil {
		if err := d.afford(o); err != nil {
			return nil, err
		}
		put(&d.contents, o, mark.Unstamped(o))
	}
	return d.contents[o], nil
}
