package progress

import "flowd.dev/flowd/engine/internal/data/secret"

// Retag marks the stored text that has turned out to be secret. A random password is stored before it goes into a
// Secret, and the step that shows it to be secret is not run again after a restart.
func (p *Progress) Retag(secrets *secret.Set) {
	retag := func(v *Value) { *v = Encode(Decode(*v, secrets), secrets) }
	for _, timer := range p.Timers {
		timer.Firing.eachValue(retag)
	}
	for _, once := range p.Onces {
		for _, v := range []*Value{&once.Value, &once.Previous, &once.Output} {
			retag(v)
		}
		once.Firing.eachValue(retag)
	}
}

func (f *Firing) eachValue(visit func(*Value)) {
	if f != nil {
		f.Variables.eachValue(visit)
		f.Record.eachValue(visit)
	}
}

func (v Variables) eachValue(visit func(*Value)) {
	for _, values := range []map[string]Value{v.Root, v.Named, v.Steps, v.Errors} {
		for name, stored := range values {
			visit(&stored)
			values[name] = stored
		}
	}
}

func (r *Record) eachValue(visit func(*Value)) {
	visit(&r.Output)
	for _, children := range []map[string]*Record{r.Steps, r.Items} {
		for _, child := range children {
			child.eachValue(visit)
		}
	}
	if r.Finally != nil {
		r.Finally.Variables.eachValue(visit)
		r.Finally.Record.eachValue(visit)
	}
}

// Size is about how many bytes the variables take.
func (v Variables) Size() (size int) {
	v.eachValue(func(stored *Value) { size += len(*stored) })
	return size
}

// InProgress reports whether a tick or once has begun and not ended.
func (p *Progress) InProgress() bool {
	for _, once := range p.Onces {
		if once.Firing != nil {
			return true
		}
	}
	return len(p.Ticking()) > 0
}
