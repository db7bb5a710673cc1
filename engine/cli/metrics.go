package cli

import (
	"bytes"
	"crypto/subtle"
	"net"
	"net/http"
	"os"
	"strings"

	"flowd.dev/flowd/engine/internal/runtime/metrics"
)

// A metricsAccess says who may see the names of workflows in the metrics. Anyone else gets their totals.
//
// The token is flowd's own and not one of Kubernetes, since it travels in the clear: whoever overhears it gains only
// what they could overhear in the reply.
type metricsAccess struct {
	tokenFile string
	// hasTenants means that the workflows are resources.
	hasTenants bool
}

func (a metricsAccess) handler(counted *metrics.Metrics, listening net.Addr) http.Handler {
	named, totals := counted.Handler(), counted.Totals()
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if a.showsNames(listening, request.Header.Get("Authorization")) {
			named.ServeHTTP(w, request)
		} else {
			totals.ServeHTTP(w, request)
		}
	})
}

// showsNames does not go by the caller's address, as behind a sidecar proxy every caller's is a loopback one.
func (a metricsAccess) showsNames(listening net.Addr, authorization string) bool {
	if a.tokenFile == "" {
		address, isTCP := listening.(*net.TCPAddr)
		return !a.hasTenants || isTCP && address.IP.IsLoopback()
	}
	scheme, given, _ := strings.Cut(authorization, " ")
	if !strings.EqualFold(scheme, "Bearer") || given == "" {
		return false
	}
	token, _ := os.ReadFile(a.tokenFile) // Until there is one, nobody sees the names.
	return subtle.ConstantTimeCompare(bytes.TrimSpace(token), []byte(given)) == 1
}
