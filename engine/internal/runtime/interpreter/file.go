package interpreter

import (
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// file runs a file of steps. It returns their outputs by id, or else the outputs that the file declares.
func (w *walker) file(s *program.Step, at place) (outputs map[string]any, e Ending) {
	var with map[string]any
	err := w.vars.repeatably(at.record, func() { with, e = evaluate(s.File.With, at.scope, false) })
	if e = e.And(EndingOf(err)); e.Kind != outcome.Finished {
		return nil, e
	}
	at.scope = bind(at.root, s.File.With, with)
	switch {
	case at.record == nil:
	case s.File.Outputs() == nil:
		// An edit may have removed them.
		delete(at.record.Steps, program.OutputsKey)
	case s.Needed():
		return w.foreseeing(s.File, at)
	}
	if outputs, e = w.finallies.group(s.File.Steps, nil, at, noResults); outputs == nil || !s.File.Declared {
		return outputs, e
	}
	if at.record != nil {
		return w.recorder.declaredOutputs(at.record), e
	}
	return orEmpty(outputs[program.OutputsKey]), e
}

// foreseeing runs a declared file in a firing. A finally or a teardown must learn what it has made even if it never
// gets to its end, so whatever is stored holds those of its outputs that can be computed by then.
func (w *walker) foreseeing(file *program.File, at place) (map[string]any, Ending) {
	foresee := func() { w.foresee(file.Outputs(), at) }
	outer := w.recorder.beforeSaving
	w.recorder.beforeSaving = append(outer, foresee) //nolint:gocritic // It is a stack, and outer is put back.
	defer func() { w.recorder.beforeSaving = outer }()
	ran, e := w.finallies.group(file.Steps, nil, at, noResults)
	if foresee(); ran == nil {
		return nil, e
	}
	return w.recorder.declaredOutputs(at.record), e
}

func (w *walker) foresee(outputs *program.Step, at place) {
	record := progress.Child(&at.record.Steps, program.OutputsKey)
	if record.Ended && !record.Skipped {
		return
	}
	v := &w.vars
	visible, random, snapshot := v.visible, v.env.Random, v.snapshot
	defer func() { v.visible, v.env.Random, v.snapshot = visible, random, snapshot }()
	defer v.env.Budget.Release(v.env.Budget.Kept())
	at.scope, v.visible = w.recorder.resultsSoFar(at.record, at.scope, noResults)
	v.snapshot = nil
	v.seed(at.under(program.OutputsKey, record).path)
	// An output that needs a step which has not run fails, and is left out.
	computed, _ := evaluate(outputs.Let.Bindings, at.scope, true)
	if encoded, err := w.recorder.encode(computed); err == nil && string(encoded) != string(record.Output) {
		// If there is no room, the step that takes it up fails and says so.
		_ = w.recorder.keep(&record.Output, encoded)
		w.recorder.Touch()
	}
}

// declaredOutputs are those that the record of a declared file holds.
func (r *recorder) declaredOutputs(file *progress.Record) map[string]any {
	if record := file.Steps[program.OutputsKey]; record != nil {
		return orEmpty(r.decode(record.Output))
	}
	return map[string]any{}
}

func orEmpty(outputs any) map[string]any {
	if fields := value.Map(outputs); fields != nil {
		return fields
	}
	return map[string]any{}
}
