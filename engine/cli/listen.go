package cli

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
)

const probeTimeout = 10 * time.Second

// serveProbes answers on the port of --listen until the listener is closed. Without that flag the listener is nil.
func serveProbes(listener net.Listener, engine *replica.Replica, counted *metrics.Metrics, access metricsAccess, log *slog.Logger) {
	if listener == nil {
		return
	}
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", access.handler(counted, listener.Addr()))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := engine.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	server := &http.Server{Handler: routes, ReadHeaderTimeout: probeTimeout}
	log.Info("listening", "address", listener.Addr().String())
	go server.Serve(listener) //nolint:errcheck // It ends with the listener.
}

// serveWebhooks takes deliveries on the port of --webhook-listen. Without that flag the listener is nil. stop returns
// once those that have begun are answered.
func serveWebhooks(listener net.Listener, engine *replica.Replica, log *slog.Logger) (stop func()) {
	if listener == nil {
		return func() {}
	}
	server := engine.Receiver().Listen(listener)
	log.Info("taking webhooks", "address", listener.Addr().String())
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), webhook.AnswerTimeout)
		defer cancel()
		_ = server.Shutdown(ctx) // A sender that gets no answer has been promised nothing.
	}
}
