package bigip

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// A stand-in that took everything would let each script pass.
func TestLimits(t *testing.T) {
	const (
		server = `{class: Service_HTTP, virtualAddresses: ["%s"], virtualPort: %d}`
		pool   = `{class: Pool, members: [{serverAddresses: [%s], servicePort: 80, shareNodes: true}]}`
	)
	rule := func(n int) string { return `x: {class: iRule, iRule: ` + strings.Repeat("a", n) + `}` }
	records := func(list string) string { return `x: {class: Data_Group, records: [` + list + `]}` }
	for _, c := range []struct{ name, objects, refusal string }{
		{"the longest iRule", rule(65520), ""},
		{"a longer iRule", rule(65521), "may have 65520"},
		{"the longest record", records(`{key: a, value: ` + strings.Repeat("a", 64512) + `}`), ""},
		{"a longer record", records(`{key: a, value: ` + strings.Repeat("a", 64513) + `}`), "may have 64512"},
		{"a key twice", records(`{key: a}, {key: a}`), "twice"},
		{"a key with a colon", records(`{key: "a:1"}`), "special character"},
		{"the same virtual server", "old: " + fmt.Sprintf(server, "2001:db8::1", 80), ""},
		{"a renamed virtual server", "new: " + fmt.Sprintf(server, "2001:DB8::01", 80), "illegally shares"},
		{"leading zeros", "x: " + fmt.Sprintf(server, "192.0.2.011", 80), "not an IP address"},
		{"another tenant's address", "x: " + fmt.Sprintf(server, "192.0.2.2", 81), "already exists in the partition theirs"},
		{"another tenant's node", "x: " + fmt.Sprintf(pool, "10.0.0.1"), "already exists in the partition theirs"},
		{"a member twice", "x: " + fmt.Sprintf(pool, "10.0.0.2, 10.0.0.2"), "twice"},
		{"a certificate that is none", `x: {class: Certificate, certificate: a, privateKey: b}`, "PEM"},
		{"TLS 1.3 with no cipher group", `x: {class: TLS_Server, tls1_3Enabled: true}`, "cipher group"},
		{"no default certificate", `x: {class: TLS_Server, certificates: [{certificate: a}, {certificate: b}]}`, "the default"},
	} {
		t.Run(c.name, func(t *testing.T) {
			device := New()
			put := func(name, objects string) error {
				var tenant JSON
				if err := yaml.Unmarshal([]byte(`{class: Tenant, serviceMain: {`+objects+`}}`), &tenant); err != nil {
					t.Fatal(err)
				}
				return device.Put(name, tenant)
			}
			for name, objects := range map[string]string{
				"ours":   "old: " + fmt.Sprintf(server, "2001:db8::1", 80),
				"theirs": "a: " + fmt.Sprintf(server, "192.0.2.2", 80) + ", b: {class: Pool, members: [{serverAddresses: [10.0.0.1]}]}",
			} {
				if err := put(name, objects); err != nil {
					t.Fatal(err)
				}
			}
			if err := put("ours", c.objects); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got the refusal %v, want one with %q", err, c.refusal)
			}
		})
	}
}
