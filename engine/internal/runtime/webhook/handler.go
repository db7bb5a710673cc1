package webhook

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Path is where a workflow's deliveries are sent.
func Path(id mark.Workflow) string { return pathPrefix + id.String() }

const pathPrefix = "/hooks/"

// An answer is what a sender is told. outcome is for the metrics, and retryAfter is in seconds.
type answer struct {
	status        int
	outcome, text string
	retryAfter    int
}

var (
	accepted = answer{http.StatusAccepted, "accepted", "accepted", 0}
	repeated = answer{http.StatusAccepted, "repeated", "accepted before", 0}
	// unverified is also the answer where there is no such workflow.
	unverified  = answer{http.StatusUnauthorized, "unverified", "not verified", 0}
	tooFast     = answer{http.StatusTooManyRequests, "limited", "too many deliveries at once", 1}
	backlog     = answer{http.StatusTooManyRequests, "limited", statesecret.ErrBacklog.Error(), 30}
	tooMany     = answer{http.StatusTooManyRequests, "limited", "too many deliveries in the last minutes", 60}
	unavailable = answer{http.StatusServiceUnavailable, "failed", "the delivery cannot be stored now", 5}

	notFound   = answer{http.StatusNotFound, "malformed", "send to " + pathPrefix + "NAMESPACE/NAME", 0}
	notPOST    = answer{http.StatusMethodNotAllowed, "malformed", "send a POST", 0}
	unreadable = answer{http.StatusBadRequest, "malformed", "the body did not arrive whole", 0}
	tooLarge   = answer{http.StatusRequestEntityTooLarge, "malformed", "the body is over " + strconv.Itoa(MostBodyBytes>>10) + " KiB", 0}
)

func (r *Receiver) ServeHTTP(w http.ResponseWriter, sent *http.Request) {
	a, to := r.answer(sent)
	r.options.Metrics.Delivered(to, a.outcome)
	switch {
	case a.retryAfter > 0:
		w.Header().Set("Retry-After", strconv.Itoa(a.retryAfter))
	case a == notPOST:
		w.Header().Set("Allow", http.MethodPost)
	case a == unverified:
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	w.WriteHeader(a.status)
	fmt.Fprintln(w, a.text)
}

// answer looks for the workflow only once all else has been checked, so that no answer shows whether it exists.
// It also returns the workflow's name, if so.
func (r *Receiver) answer(sent *http.Request) (_ answer, workflow string) {
	name, found := strings.CutPrefix(sent.URL.Path, pathPrefix)
	id := mark.ParseWorkflow(strings.TrimSuffix(name, "/"))
	switch {
	case !found || id.Namespace == "" || id.Name == "" || strings.Contains(id.Name, "/"):
		return notFound, ""
	case sent.Method != http.MethodPost:
		return notPOST, ""
	case sent.ContentLength > MostBodyBytes:
		return tooLarge, ""
	}
	body, err := r.readBody(sent)
	switch {
	case err != nil:
		return unreadable, ""
	case len(body) > MostBodyBytes:
		return tooLarge, ""
	case r.Ready() != nil:
		return unavailable, ""
	}
	incoming := request{sent.Header, body, r.options.Now()}
	r.mu.Lock()
	to := r.routes[id]
	r.mu.Unlock()
	if to == nil {
		_, _ = new(keyring).verify(incoming)
		return unverified, ""
	}
	// A sender that hangs up does not cut a write short.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(sent.Context()), storeTimeout)
	defer cancel()
	a, err := to.take(ctx, incoming)
	if err != nil {
		to.refusals.Do(func() { to.log.Warn("refused a delivery", "status", a.status, "cause", err, "from", sent.RemoteAddr) })
	}
	return a, id.String()
}

// readBody reads one byte more than a body may have.
func (r *Receiver) readBody(sent *http.Request) ([]byte, error) {
	// A script's delivery has no connection.
	connection, connected := sent.Context().Value(connectionKey{}).(net.Conn)
	body, err := io.ReadAll(io.LimitReader(sent.Body, smallBody+1))
	if err == nil && len(body) > smallBody {
		if connected {
			r.largeBodies.enter(connection)
			defer r.largeBodies.leave(connection)
		}
		var rest []byte
		rest, err = io.ReadAll(io.LimitReader(sent.Body, MostBodyBytes-smallBody))
		body = append(body, rest...)
	}
	// The server reads on after it has refused a body, so that connection keeps its place.
	if err == nil && len(body) <= MostBodyBytes {
		r.arriving.leave(connection)
	}
	return body, err
}

// take returns the cause with any answer but 202.
func (t *route) take(ctx context.Context, sent request) (answer, error) {
	shown, err := t.keys.Load().verify(sent)
	if err != nil {
		return unverified, err
	}
	id, digest := shown.identify(sent)
	if t.recent.has(digest, sent.time) {
		return repeated, nil
	}
	if !t.withinRate(sent.time) || !enter(t.tenant.queued) {
		return tooFast, errors.New(tooFast.text)
	}
	defer func() { <-t.tenant.queued }()
	// It waits as a body and as a delivery. It is soon gone, so there is nothing to do if its room is wanted.
	room := t.share.Hold(func(error) {})
	defer room.End()
	if err := room.Resize(int64(cap(sent.body) + len(sent.body))); err != nil {
		return unavailable, err
	}
	delivery := newDelivery(id, shown.way, sent.header, sent.body, sent.time, shown.secrets...)
	result := t.store(ctx, &arrival{sent: sent, delivery: delivery, digest: digest})
	switch err := result.err; {
	case errors.Is(err, errNoLongerVerified):
		return unverified, err
	case errors.Is(err, statesecret.ErrBacklog):
		return backlog, err
	case errors.Is(err, statesecret.ErrMemoryFull):
		return tooMany, err
	case err != nil:
		return unavailable, err
	}
	if t.recent.add(digest, result.seen.Until()); result.isRepeat {
		return repeated, nil
	}
	t.log.Info("accepted a delivery", "delivery", delivery.ID, "verifiedBy", delivery.VerifiedBy)
	return accepted, nil
}

// identify gives a digest that differs between Secrets, so that no sender can take another's ids.
func (p proof) identify(sent request) (id, digest string) {
	id, sameness := sent.identify(p.way)
	source := slices.Min(lo.Map(p.webhooks, func(hook statesecret.Webhook, _ int) string { return hook.Secret + "/" + hook.Key }))
	sum := sha256.Sum256([]byte(source + " " + p.way + " " + sameness))
	return id, base64.RawStdEncoding.EncodeToString(sum[:15])
}
