package sandbox

import (
	"context"
	"slices"
	"sync"
)

// A Pool lends out sandboxes that cannot be told from new ones. It resets each that comes back, which takes a
// fraction of the CPU time of a start. It keeps one spare, so that a caller seldom waits.
type Pool struct {
	binaries Binaries
	ctx      context.Context
	cancel   context.CancelFunc
	ready    chan prepared
	// preparing has a goroutine for each sandbox that is not lent out.
	preparing sync.WaitGroup

	mu sync.Mutex
	// spares counts the sandboxes that are ready or being prepared, less the callers that wait for one.
	spares int
	ending bool
}

type prepared struct {
	baseline *baseline
	err      error
}

// NewPool starts nothing until the first Take. When ctx ends, the pool stops preparing sandboxes.
func NewPool(ctx context.Context, binaries Binaries) *Pool {
	p := &Pool{binaries: binaries, ready: make(chan prepared)}
	p.ctx, p.cancel = context.WithCancel(ctx)
	return p
}

// Take returns a sandbox that is none of except, and the function that gives it back. Call that once nothing uses the
// sandbox any more. A sandbox that has been stopped is replaced.
func (p *Pool) Take(except ...*Sandbox) (box *Sandbox, giveBack func(), err error) {
	var passedOver []*baseline
	got := p.next()
	for ; got.err == nil && slices.Contains(except, got.baseline.box); got = p.next() {
		passedOver = append(passedOver, got.baseline)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range passedOver {
		p.prepare(b)
	}
	if got.err != nil {
		return nil, nil, got.err
	}
	if p.spares == 0 && !p.ending {
		p.prepare(nil)
	}
	return got.baseline.box, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.prepare(got.baseline)
	}, nil
}

// next waits for a sandbox, and starts one if all the others are spoken for.
func (p *Pool) next() prepared {
	p.mu.Lock()
	if p.spares--; p.spares < 0 {
		p.prepare(nil)
	}
	p.mu.Unlock()
	select {
	case got := <-p.ready:
		return got
	case <-p.ctx.Done():
		return prepared{err: p.ctx.Err()}
	}
}

// NoSpares stops the pool from starting sandboxes ahead of need, for when the last user is about to take one.
func (p *Pool) NoSpares() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ending = true
}

// Close stops all sandboxes. They must have been given back.
func (p *Pool) Close() {
	p.cancel()
	p.preparing.Wait()
}

// prepare resets a used sandbox, or starts a new one, in the background. It needs p.mu.
func (p *Pool) prepare(used *baseline) {
	p.spares++
	p.preparing.Go(func() {
		b, err := p.resetOrStart(used)
		select {
		case p.ready <- prepared{b, err}:
		case <-p.ctx.Done():
			if err == nil {
				b.box.Stop()
			}
		}
	})
}

func (p *Pool) resetOrStart(used *baseline) (*baseline, error) {
	if used != nil {
		if used.reset(p.ctx) == nil {
			return used, nil
		}
		used.box.Stop()
	}
	if err := p.ctx.Err(); err != nil {
		return nil, err
	}
	box, err := Start(p.ctx, p.binaries, Options{Frugal: true})
	if err != nil {
		return nil, err
	}
	b, err := newBaseline(p.ctx, box)
	if err != nil {
		box.Stop()
	}
	return b, err
}
