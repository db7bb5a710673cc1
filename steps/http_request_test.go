package steps

import (
	"fmt"
	"strings"
	"testing"
)

func TestARequestThatWouldArriveChangedIsRefused(t *testing.T) {
	for want, request := range map[string]httpRequest{
		"auth.basic.username holds": {Auth: &httpAuth{Basic: &basicAuth{Username: "admin:guess"}}},
		"json holds bytes":          {Method: "POST", JSON: map[string]any{"key": "\xff"}},
		"header X-Team holds":       {Headers: map[string]string{"X-Team": "a\r\nX-Admin: true"}},
	} {
		request.URL = "https://example.com"
		if err := request.Validate(); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
