package dialer

import (
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestRules(t *testing.T) {
	tests := []struct {
		rule, host, port, resolvesTo string
		want                         bool
	}{
		{"hooks.example.com", "Hooks.Example.com.", "443", "10.1.2.3", true},
		{"hooks.example.com", "hooks.example.com.evil.test", "443", "203.0.113.1", false},
		{"hooks.example.com", "hooks.example.com", "443", "127.0.0.1", false},
		{"hooks.example.com", "hooks.example.com", "80", "169.254.1.1", false},
		{"hooks.example.com:443", "hooks.example.com", "80", "203.0.113.1", false},
		{"localhost", "localhost", "80", "::1", true},
		{"*.example.com", "a.b.example.com", "443", "203.0.113.1", true},
		{"*.example.com", "badexample.com", "443", "203.0.113.1", false},
		{"*.example.com", "a.example.com", "443", "10.1.2.3", false},
		{"*", "anything.test", "443", "203.0.113.1", true},
		{"*", "anything.test", "443", "100.100.1.1", false},
		{"*", "anything.test", "443", "fd00::1", false},
		{"*", "anything.test", "443", "240.1.2.3", false},
		{"*", "anything.test", "443", "198.18.1.2", false},
		{"*", "anything.test", "443", "64:ff9b::10.1.2.3", false},
		{"*", "anything.test", "443", "64:ff9b::203.0.113.1", true},
		{"*:443", "0.0.0.0", "443", "0.0.0.0", false},
		{"10.0.0.0/8", "anything.test", "1", "10.1.2.3", true},
		{"10.0.0.0/8:443", "anything.test", "443", "11.1.2.3", false},
		{"[fd00::1]:443", "fd00::1", "443", "fd00::1", true},
		{"fd00::/8", "fd00::1", "443", "fd00::1", true},
	}
	for _, test := range tests {
		r, err := parseRule(test.rule)
		if got := r.mayCover(test.host, test.port) && r.allows(netip.MustParseAddr(test.resolvesTo)); got != test.want || err != nil {
			t.Errorf("%+v: got %t, %v", test, got, err)
		}
	}
	for _, bad := range []string{"", "https://example.com", "example.com/path", "*example.com", ".example.com", "a.*.com", "example.com:http", "a,b"} {
		if _, err := parseRule(bad); err == nil {
			t.Errorf("%q passes for a rule", bad)
		}
	}
}

func TestDialJudgesTheResolvedAddress(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	hosts := Allowlist{File: filepath.Join(t.TempDir(), "hosts")}
	for text, want := range map[string]string{
		"":                                       "is not an allowed host",
		"*":                                      "is not an allowed host",
		"192.0.2.0/24":                           "is not an allowed host",
		"\ufeff# Ours.\r\n\r\n127.0.0.1/32 \r\n": "",
		"localhost:" + port:                      "",
		"localhost\nhttp://localhost":            "hosts:2: ",
	} {
		if err := os.WriteFile(hosts.File, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		connection, err := hosts.Dial(t.Context(), "tcp4", "localhost:"+port)
		if err == nil {
			connection.Close()
		}
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("with %q: got %v, want %q", text, err, want)
		}
	}
}

func TestHostBehindAProxy(t *testing.T) {
	for _, test := range []struct {
		rule, target string
		want         bool
	}{
		{"api.example.com", "api.example.com:443", true},
		{"api.example.com:443", "api.example.com:80", false},
		{"*.example.com", "api.example.com:443", true},
		{"*.example.com", "api.example.org:443", false},
		{"*", "db.internal:443", false},
		{"*", "203.0.113.1:443", true},
		{"*", "10.1.2.3:443", false},
		{"10.0.0.0/8", "db.internal:443", false},
		{"10.0.0.0/8", "10.1.2.3:443", true},
		{"10.0.0.0/8", "[fd00::1]:443", false},
	} {
		var hosts Allowlist
		if err := hosts.Add(test.rule); err != nil {
			t.Fatal(err)
		}
		if err := hosts.checkProxied(test.target); (err == nil) != test.want {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
