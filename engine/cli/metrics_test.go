package cli

import (
	"net"
	"os"
	"path/filepath"
	"testing"
)

func TestWhoSeesNamesInTheMetrics(t *testing.T) {
	dir := t.TempDir()
	token, empty, missing := filepath.Join(dir, "token"), filepath.Join(dir, "empty"), filepath.Join(dir, "missing")
	for file, text := range map[string]string{token: "sesame\n", empty: "\n"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	everywhere, loopback := &net.TCPAddr{IP: net.IPv6unspecified}, &net.TCPAddr{IP: net.IPv6loopback}
	for name, c := range map[string]struct {
		access        metricsAccess
		listening     net.Addr
		authorization string
		want          bool
	}{
		"files":                    {metricsAccess{}, everywhere, "", true},
		"files with a token file":  {metricsAccess{token, false}, everywhere, "", false},
		"resources":                {metricsAccess{"", true}, everywhere, "Bearer sesame", false},
		"resources on loopback":    {metricsAccess{"", true}, loopback, "", true},
		"the token":                {metricsAccess{token, true}, everywhere, "Bearer sesame", true},
		"another token":            {metricsAccess{token, true}, everywhere, "Bearer sesam", false},
		"no token, on loopback":    {metricsAccess{token, true}, loopback, "", false},
		"an empty token":           {metricsAccess{empty, true}, everywhere, "Bearer ", false},
		"a file that is not there": {metricsAccess{missing, true}, everywhere, "Bearer sesame", false},
	} {
		if got := c.access.showsNames(c.listening, c.authorization); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
