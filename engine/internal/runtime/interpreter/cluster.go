package interpreter

import (
	"cmp"
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// clusterOf gives the cluster that a step acts on: its own, else that of the steps around it.
func (v *variables) clusterOf(s *program.Step, at place) (plugin.Remote, error) {
	if s.Cluster == nil {
		return at.cluster, nil
	}
	// A firing stays with the cluster that it began on, whatever becomes of self.
	if at.record != nil && at.record.Cluster != (plugin.Remote{}) {
		return at.record.Cluster, nil
	}
	written, err := s.Cluster.Eval(at.scope)
	if err != nil || written == nil {
		return at.cluster, err
	}
	remote, ok := parseRemote(written)
	if !ok {
		return remote, outcome.Terminalf("cluster must be {secret: {namespace, name, key}}, all strings, with at least the name")
	}
	remote.Namespace = cmp.Or(remote.Namespace, value.String(v.self(), "metadata", "namespace"), v.program.Namespace)
	if at.record != nil {
		at.record.Cluster = remote
	}
	return remote, nil
}

func parseRemote(written any) (remote plugin.Remote, ok bool) {
	fields := map[string]*string{"namespace": &remote.Namespace, "name": &remote.Name, "key": &remote.Key}
	for name, v := range value.Map(written, "secret") {
		text, isText := v.(string)
		if fields[name] == nil || !isText {
			return plugin.Remote{}, false
		}
		*fields[name] = text
	}
	return remote, len(value.Map(written)) == 1 && remote.Name != ""
}

func sessionIn(ctx context.Context, home plugin.Session, cluster plugin.Remote) (plugin.Session, error) {
	if cluster == (plugin.Remote{}) {
		return home, nil
	}
	return home.In(ctx, cluster)
}

// A stepCluster passes a step's requests on to the session, and adds what the interpreter has to know of them.
type stepCluster struct {
	plugin.Session
	try       *attempt
	vars      *variables
	meter     *meter
	tally     *tally
	restraint *restraint
	// namesOnly means that the objects which the step applies have no content.
	namesOnly bool
	// applies counts the objects that the step has given to Apply.
	applies int
}

// Self is the stored subject in the finally or teardown of a subject that is gone.
func (c *stepCluster) Self() plugin.Object {
	if self := c.vars.subject(); self != nil {
		return self
	}
	return c.vars.firing.self
}

func (c *stepCluster) isSelf(o plugin.Object) bool {
	uid := value.String(o, "metadata", "uid")
	return uid != "" && uid == value.String(c.Self(), "metadata", "uid")
}

// isGoneSelf lets a finally or teardown skip its writes to a subject that is gone, and get on to the steps that matter.
func (c *stepCluster) isGoneSelf(o plugin.Object) bool { return c.Session.Self() == nil && c.isSelf(o) }

func queryFor(o plugin.Object) plugin.Query {
	return plugin.Query{
		APIVersion: value.String(o, "apiVersion"), Kind: value.String(o, "kind"),
		Namespace: value.String(o, "metadata", "namespace"), Name: value.String(o, "metadata", "name"),
	}
}

// nameOf is the name under which a firing stores that it has applied an object.
func (c *stepCluster) nameOf(q plugin.Query) string {
	name := q.Name
	if q.Namespace != "" {
		name = q.Namespace + "/" + name
	}
	if cluster := c.try.at.cluster; cluster != (plugin.Remote{}) {
		name += " in " + cluster.String()
	}
	return q.Kind + " " + name
}

func (c *stepCluster) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	found, err := c.meter.read(func() ([]plugin.Object, error) { return c.Session.Read(ctx, q) })
	if err != nil || !c.vars.firing.active() {
		return found, err
	}
	fingerprints{c.vars}.noteRead(c.try.at.cluster, q, found)
	if len(found) == 0 && q.Name != "" && q.Selector == nil {
		for _, q.Namespace = range []string{cmp.Or(q.Namespace, value.String(c.Self(), "metadata", "namespace")), ""} {
			if name := c.nameOf(q); c.vars.firing.Applied[name] {
				c.try.vanished = name
			}
		}
	}
	return found, nil
}

func (c *stepCluster) Apply(ctx context.Context, objects []plugin.Object, how plugin.ApplyOptions) ([]plugin.Object, error) {
	if how.Step, how.NotYet = c.try.step.Ordinal, c.try.at.notYet; c.namesOnly {
		how.Update = plugin.UpdateNever
	}
	apply := c.Session.Apply
	if c.vars.firing.active() {
		apply = c.applyRemaining
	}
	live, err := apply(ctx, objects, how)
	if err != nil {
		return nil, err
	}
	// Later steps would take a missing output for a reason to leave their own objects out.
	c.tally.doubt(c.try.step.Decides && slices.ContainsFunc(live, func(o plugin.Object) bool { return o == nil }))
	return live, nil
}

// applyRemaining skips the objects that an earlier try applied. One of them may be a Job that has run and gone since.
func (c *stepCluster) applyRemaining(
	ctx context.Context, objects []plugin.Object, how plugin.ApplyOptions,
) ([]plugin.Object, error) {
	record, live := c.try.at.record, slices.Clone(objects)
	var remaining []plugin.Object
	var positions []int
	for i, o := range objects {
		if _, accepted := slices.BinarySearch(record.Accepted, c.applies+i); !accepted {
			remaining, positions = append(remaining, o), append(positions, i)
		} else if found, err := c.Session.Read(ctx, queryFor(o)); err != nil {
			return nil, err
		} else if len(found) > 0 {
			live[i] = found[0]
		}
	}
	results, err := c.Session.Apply(ctx, remaining, how)
	for n, o := range results {
		if o != nil {
			live[positions[n]], record.Accepted = o, append(record.Accepted, c.applies+positions[n])
			progress.Put(&c.vars.firing.Applied, c.nameOf(queryFor(o)), true)
			c.try.recorder.grown += recordSize
		}
	}
	slices.Sort(record.Accepted)
	c.applies += len(objects)
	return live, err
}

func (c *stepCluster) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	if c.isGoneSelf(target) {
		return false, nil
	}
	if c.restraint.forbids(c.try.step) && !c.vars.firing.inFinally {
		return false, errLeaving
	}
	if f := c.vars.firing; f.active() {
		delete(f.Applied, c.nameOf(queryFor(target)))
	}
	return c.Session.Delete(ctx, target)
}

func (c *stepCluster) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (plugin.Object, error) {
	if c.isGoneSelf(target) {
		c.vars.changeGone(mergePatch)
		return target, nil
	}
	patched, err := c.Session.Patch(ctx, target, mergePatch)
	if err == nil && c.isSelf(target) {
		c.vars.changeSelf(mergePatch)
	}
	return patched, err
}

func (c *stepCluster) SetFields(
	ctx context.Context, targets []plugin.Object, fields map[string]any, _ plugin.Setter,
) ([]plugin.Object, error) {
	if len(targets) == 1 && c.isGoneSelf(targets[0]) {
		return targets, nil
	}
	at, f := &c.try.at, c.vars.firing
	by := plugin.Setter{Place: at.path, Step: c.try.step.Key, Items: at.items, HasStep: func(key string) bool {
		return slices.ContainsFunc(program.AllSteps(c.vars.program), func(s *program.Step) bool { return s.Key == key })
	}}
	if f.active() {
		// The path differs in each firing, and the next is to replace what this one sets.
		by.Items = f.scope + at.items
		by.Place = by.Items + by.Step
	}
	before := c.Session.Self()
	results, err := c.Session.SetFields(ctx, targets, fields, by)
	if f.active() && slices.ContainsFunc(results, c.isSelf) {
		c.vars.changeSelf(compare.Difference(before, c.Session.Self()))
	}
	return results, err
}

func (c *stepCluster) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	if c.isGoneSelf(target) {
		if len(change.Fields) > 0 {
			c.vars.changeGone(map[string]any{"status": change.Fields})
		}
		return nil
	}
	err := c.Session.SetStatus(ctx, target, change)
	if err == nil && c.vars.firing.active() && c.isSelf(target) {
		status := change.Fields
		if len(change.Conditions) > 0 {
			status = with(status, "conditions", value.At(c.Self(), "status", "conditions"))
		}
		c.vars.changeSelf(map[string]any{"status": status})
	}
	return err
}

func (c *stepCluster) SetFinalizer(ctx context.Context, name string, present bool) error {
	if c.isGoneSelf(c.Self()) {
		return nil
	}
	return c.Session.SetFinalizer(ctx, name, present)
}
