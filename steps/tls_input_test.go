package steps

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

func TestTLSInputs(t *testing.T) {
	pinned := `"fingerprints": ["` + strings.Repeat("aB", 32) + `"]`
	for _, c := range []struct{ scheme, tls, want string }{
		{"http", `"ca": "", "insecure": true, "serverName": "", "fingerprints": []`, "<nil>"},
		{"https", `"ca": "", "insecure": false, "serverName": "device.example", ` + pinned, "<nil>"},
		{"https", `"insecure": true, "serverName": "2001:db8::1"`, "<nil>"},
		{"https", `"insecure": true, ` + pinned, "give tls.fingerprints or tls.insecure, not both"},
		{"https", `"ca": "text", ` + pinned, "give tls.fingerprints or tls.ca, not both"},
		{"http", pinned, "tls.fingerprints needs an https URL"},
		{"http", `"serverName": "device.example"`, "tls.serverName needs an https URL"},
		{"https", `"serverName": "device.example:443"`, "tls.serverName must be a host name"},
		{"https", `"fingerprints": ["` + strings.Repeat("AB:", 19) + `AB"]`, "tls.fingerprints[0] is no SHA-256 fingerprint"},
		{"https", `"ca": "/etc/ca.pem"`, "tls.ca holds no PEM certificate"},
	} {
		var input tlsInput
		if err := json.Unmarshal([]byte("{"+c.tls+"}"), &input); err != nil {
			t.Fatal(err)
		}
		url := c.scheme + "://192.0.2.1"
		for _, err := range []error{
			httpRequest{URL: url, TLS: httpTLS{tlsInput: input}}.Validate(),
			computeMinFreq{VSphere: &vsphereSpeeds{URL: url, TLS: input}}.Validate(),
		} {
			if !strings.HasPrefix(fmt.Sprint(err), c.want) {
				t.Errorf("%s with %s: got %v, want %q", c.scheme, c.tls, err, c.want)
			}
		}
	}
}
