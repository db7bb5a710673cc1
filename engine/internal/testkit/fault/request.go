package fault

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

type transport struct {
	*Injector
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	kinds := []Kind{Throttle, ServerError}
	if request.Method != http.MethodGet && !request.URL.Query().Has("dryRun") {
		kinds = append(kinds, Conflict, LostReply)
	}
	kind, detail := t.roll(request.Method+" "+request.URL.Path, kinds...)
	switch kind {
	case Conflict:
		return t.answer(request, kind, http.StatusConflict, metav1.StatusReasonConflict), nil
	case ServerError:
		return t.answer(request, kind, http.StatusInternalServerError, metav1.StatusReasonInternalError), nil
	case Throttle:
		reply := t.answer(request, kind, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		reply.Header.Set("Retry-After", strconv.Itoa(int(RetryAfter.Seconds())))
		return reply, nil
	default:
	}
	reply, err := t.next.RoundTrip(request)
	switch {
	case err != nil || reply.StatusCode >= http.StatusMultipleChoices:
	case kind == LostReply:
		reply.Body.Close()
		if detail < 0.5 {
			return t.answer(request, kind, http.StatusGatewayTimeout, metav1.StatusReasonTimeout), nil
		}
		t.fire(kind)
		return nil, io.ErrUnexpectedEOF
	case request.URL.Query().Has("watch"):
		reply.Body = t.newStream(request, reply.Body)
	}
	return reply, err
}

func (t transport) answer(request *http.Request, kind Kind, code int, reason metav1.StatusReason) *http.Response {
	t.fire(kind)
	if request.Body != nil {
		request.Body.Close()
	}
	return &http.Response{
		StatusCode: code, Request: request, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(status(kind, code, reason))),
	}
}

func status(kind Kind, code int, reason metav1.StatusReason) []byte {
	text, _ := json.Marshal(metav1.Status{ // Plain fields always marshal.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "injected fault: " + string(kind),
	})
	return text
}
