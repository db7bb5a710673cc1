package script

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestAWriteIsListedBeforeOneThatOvertookItsAnswer(t *testing.T) {
	var requests recorder
	var transport http.RoundTripper
	transport = requests.wrap(roundTripper(func(sent *http.Request) (*http.Response, error) {
		if sent.URL.Path == "/cause" {
			return transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPatch, "/effect", nil))
		}
		return httptest.NewRecorder().Result(), nil
	}))
	reply, err := transport.RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodPatch, "/cause", nil))
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	if got, want := requests.last(), "\tPATCH /cause: 200\n\tPATCH /effect: 200"; got != want {
		t.Errorf("the requests are:\n%s\nwant:\n%s", got, want)
	}
}
