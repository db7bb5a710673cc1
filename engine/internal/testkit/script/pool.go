package script

import (
	"context"
	"sync"

	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// A pool starts each control plane while the script before is still running.
type pool struct {
	binaries sandbox.Binaries
	ctx      context.Context
	cancel   context.CancelFunc

	mu    sync.Mutex
	ahead <-chan started
	// last means that no script will follow the next.
	last bool
}

type started struct {
	sandbox *sandbox.Sandbox
	err     error
}

func newPool(binaries sandbox.Binaries) *pool {
	p := &pool{binaries: binaries}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.ahead = p.start()
	return p
}

func (p *pool) start() <-chan started {
	result := make(chan started, 1)
	go func() {
		box, err := sandbox.Start(p.ctx, p.binaries, sandbox.Options{})
		result <- started{box, err}
	}()
	return result
}

func (p *pool) swap(next <-chan started) <-chan started {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ahead, next = next, p.ahead
	return next
}

func (p *pool) take() (*sandbox.Sandbox, error) {
	mine := p.swap(nil)
	if mine == nil {
		mine = p.start()
	}
	result := <-mine
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ahead == nil && !p.last {
		p.ahead = p.start()
	}
	return result.sandbox, result.err
}

// Last says that no script will follow the next, so that no control plane is started ahead.
func (s *Suite) Last() {
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	s.pool.last = true
}

func (p *pool) close() {
	p.cancel()
	if spare := p.swap(nil); spare != nil {
		if result := <-spare; result.err == nil {
			result.sandbox.Stop()
		}
	}
}
