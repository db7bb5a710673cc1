package gotemplate

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
)

// Work is counted, not timed, so that a template passes or fails alike on every machine. A step is about a nanosecond.
// Memory is counted as it is taken and never given back.
const (
	maxSteps = 4_000_000_000
	maxBytes = 256 << 20
	// maxOutput is above what the API server accepts in one request.
	maxOutput = 16 << 20
	// maxNesting is of blocks, parentheses and the templates that call each other, all together.
	maxNesting    = 2000
	maxValueDepth = 1000

	nodeSteps = 200
	callSteps = 2000
	byteSteps = 10
	// sourceSteps is for each byte of a template, which is searched for the name of every function.
	sourceSteps = 30
	itemBytes   = 16
	seamBytes   = 8
	// entryBytes is for an entry of a map, and mapBytes for the map itself.
	entryBytes = 48
	mapBytes   = 300
	// escapeGrowth is the most that quoting or encoding multiplies a text by.
	escapeGrowth = 6
	// bufferCopies is how many times a text is in memory while it is being built.
	bufferCopies = 3
	// The parser takes this much for each action, beside what it takes for each byte.
	actionSteps, actionBytes = 5000, 1000
	// reportSteps is how much work is gathered before the run is told.
	reportSteps = 200_000
)

var (
	errSteps   = errors.New("the template takes too many steps; look for a long range, or one inside another")
	errMemory  = fmt.Errorf("the template needs more than %d MiB of memory", maxBytes>>20)
	errOutput  = fmt.Errorf("the template renders more than %d MiB", maxOutput>>20)
	errNesting = fmt.Errorf("blocks and calls of templates are nested more than %d levels deep", maxNesting)
	errTooDeep = fmt.Errorf("a value holds itself, or is nested more than %d levels deep", maxValueDepth)
)

// A meter holds what one rendering has left. Amounts are floats so that no product of them overflows.
// Its methods are called from within template functions, where a panic becomes the template's error.
type meter struct {
	ctx          context.Context
	steps, bytes float64
	nesting      int

	run Run
	// unreported is work that the run has not been told of, and reserved is memory that it has given and is not yet used.
	unreported, reserved float64
	// stopped is the run's error, which the template package would reduce to its text.
	stopped error
	// formatted are the arguments of the last printf.
	formatted []any
	// asSprig has functions do just what Sprig's do, for templates that were written for another engine.
	asSprig bool
}

// A Run is what a rendering is part of. *step.Call is one.
type Run interface {
	Spend(work time.Duration) error
	Reserve(bytes int) error
	// Conceal is told of what each function made from what.
	Conceal(result, source any)
	// ConcealKeys is told of each map whose keys a range takes, and ConcealSeams of how the text was put together.
	ConcealKeys(fields map[string]any)
	ConcealSeams(text string, seams []int)
}

func (m *meter) stopIf(err error) {
	if err != nil {
		m.stopped = err
		panic(err)
	}
}

func (m *meter) report() error {
	steps := m.unreported
	m.unreported = 0
	return m.run.Spend(time.Duration(steps))
}

// reserve has the run provide memory that is about to be used.
func (m *meter) reserve(bytes float64) error {
	if bytes <= m.reserved {
		return nil
	}
	err := m.run.Reserve(int(bytes - m.reserved))
	m.reserved = bytes
	return err
}

// prepare charges the run for parsing a source, and for copying the data.
func (m *meter) prepare(source string, data map[string]any) error {
	actions, copied := float64(strings.Count(source, "{{")), copyBytes(data)
	// The source is parsed once more, when the step's input is checked.
	m.unreported += 2*(actions*actionSteps+sourceSteps*float64(len(source))) + copied
	if err := m.report(); err != nil {
		return err
	}
	return m.run.Reserve(int(actions*actionBytes + copied))
}

// copyBytes is the memory of a copy of a plain value, which shares the strings.
func copyBytes(v any) (bytes float64) {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			bytes += itemBytes + copyBytes(item)
		}
	case map[string]any:
		bytes = mapBytes
		for _, item := range v {
			bytes += entryBytes + copyBytes(item)
		}
	}
	return bytes
}

func (m *meter) spend(steps float64) {
	if m.steps -= max(steps, 0); m.steps < 0 {
		panic(errSteps)
	}
	if m.unreported += max(steps, 0); m.unreported > reportSteps {
		m.stopIf(m.report())
	}
}

// afford checks that something would fit before it is made. It charges nothing.
func (m *meter) afford(bytes float64) {
	if bytes > m.bytes {
		panic(errMemory)
	}
	m.stopIf(m.reserve(bytes))
}

func (m *meter) allocate(bytes float64) {
	m.afford(bytes)
	// Filling memory is work for the run, though not for the template's own limit.
	m.bytes, m.reserved, m.unreported = m.bytes-bytes, m.reserved-bytes, m.unreported+bytes
	m.spend(0)
}

// weigh returns about how many bytes v would take if nothing in it were shared, and charges for reading them.
// Once a value has passed, it is safe to print, copy or compare.
func (m *meter) weigh(v any) float64 {
	weight := 0.0
	var walk func(v reflect.Value, depth int)
	walk = func(v reflect.Value, depth int) {
		if depth > maxValueDepth {
			panic(errTooDeep)
		}
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		own := float64(itemBytes + depth) // The depth stands for indentation.
		isBytes := v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8
		if v.Kind() == reflect.String || isBytes {
			own += float64(v.Len())
		}
		if weight += own; weight > maxBytes {
			panic(errMemory)
		}
		m.spend(own * byteSteps)
		if v.Kind() == reflect.Slice && !isBytes {
			for i := range v.Len() {
				walk(v.Index(i), depth+1)
			}
		} else if v.Kind() == reflect.Map {
			for entries := v.MapRange(); entries.Next(); {
				walk(entries.Key(), depth+1)
				walk(entries.Value(), depth+1)
			}
		}
	}
	walk(reflect.ValueOf(v), 0)
	return weight
}

// length is that of a string, list or map, and else 0.
func length(v any) float64 {
	if of := reflect.ValueOf(v); of.Kind() == reflect.String || of.Kind() == reflect.Slice || of.Kind() == reflect.Map {
		return float64(of.Len())
	}
	return 0
}

// size is the memory that v itself takes, without what its items point to.
func size(v any) float64 {
	if kind := reflect.ValueOf(v).Kind(); kind == reflect.Slice {
		return itemBytes * (1 + length(v))
	} else if kind == reflect.Map {
		return mapBytes + entryBytes*length(v)
	}
	return length(v)
}

// enter begins one pass of a range, or a template whose blocks nest this deep.
func (m *meter) enter(steps, nesting int) (string, error) {
	m.spend(float64(steps))
	if m.nesting += nesting; m.nesting > maxNesting {
		return "", errNesting
	}
	return "", m.ctx.Err()
}

// compared sees a value on its way to one of the template package's own functions, which may print it in an error.
func (m *meter) compared(v any) any {
	m.weigh(v)
	return v
}

// ranged charges for sorting the keys of a map, which even a range that breaks at once does.
func (m *meter) ranged(v any) any {
	if entries := reflect.ValueOf(v); entries.Kind() == reflect.Map {
		for key := range entries.Seq() {
			m.spend(callSteps + float64(key.Len()))
		}
	}
	return v
}

// keyed sees what a range goes over, if that binds the keys too.
func (m *meter) keyed(v any) any {
	if fields, isMap := v.(map[string]any); isMap {
		m.run.ConcealKeys(fields)
	}
	return v
}
