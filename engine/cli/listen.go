package cli

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/replica"
)

const probeTimeout = 10 * time.Second

// probes answer on the port of --listen. Without that they are nil, and do nothing.
type probes struct {
	listener net.Listener
	server   http.Server
}

func listen(address string) (*probes, error) {
	if address == "" {
		return nil, nil
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("--listen: %w", err)
	}
	return &probes{listener: listener, server: http.Server{ReadHeaderTimeout: probeTimeout}}, nil
}

func (p *probes) serve(engine *replica.Replica, counted *metrics.Metrics, log *slog.Logger) {
	if p == nil {
		return
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", counted.Handler())
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := engine.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	p.server.Handler = routes
	log.Info("listening", "address", p.listener.Addr().String())
	go p.server.Serve(p.listener) //nolint:errcheck // It ends with close.
}

func (p *probes) close() {
	if p != nil {
		p.server.Close()
		p.listener.Close()
	}
}
