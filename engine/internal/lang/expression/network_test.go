package expression

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"
	"testing"
)

func TestParseIP(t *testing.T) {
	check(t, [][2]string{
		{`map(["192.0.2.1", "2001:DB8:0:0::01", "::ffff:192.0.2.1"], parseIP(#))`, `["192.0.2.1","2001:db8::1","192.0.2.1"]`},
		{`filter(["192.0.2.011", "192.0.2", " 192.0.2.1", "fe80::1%eth0", "192.0.2.0/24", "", nothing, 7, {}], parseIP(#) != nil)`, `[]`},
	})
}

func TestNetworks(t *testing.T) {
	check(t, [][2]string{
		{`addressesIn("192.0.2.4/30", 9)`, `["192.0.2.5","192.0.2.6"]`},
		{`addressesIn("192.0.2.4/31", 9)`, `["192.0.2.4","192.0.2.5"]`},
		{`[addressesIn("192.0.2.4/32", 9), addressesIn("192.0.2.4", 9)]`, `[["192.0.2.4"],["192.0.2.4"]]`},
		{`addressesIn("192.0.2.255 - 192.0.3.0", 9)`, `["192.0.2.255","192.0.3.0"]`},
		{`addressesIn("255.255.255.255", 9)`, `["255.255.255.255"]`},
		{`addressesIn("2001:db8::/126", 9)`, `["2001:db8::1","2001:db8::2","2001:db8::3"]`},
		{`[addressesIn("2001:db8::/32", 1), addressesIn("::/0", 0)]`, `[["2001:db8::1"],[]]`},
		{`addressesIn("192.0.2.5/24", 1)`, `! addressesIn: "192.0.2.5/24" is not a CIDR block, as its address is not the block's first`},
		{`addressesIn("192.0.2.9-192.0.2.1", 1)`, `! addressesIn: "192.0.2.9-192.0.2.1" is not an IP address, a CIDR block, or a range`},
		{`addressesIn("192.0.2.1-::1", 1)`, `! addressesIn: "192.0.2.1-::1" is not`},
		{`filter(["10.0.0.0", "10.255.255.255", "9.255.255.255", "11.0.0.0", "::a00:1", "ten"], inNetwork(#, "10.0.0.0/8"))`, `["10.0.0.0","10.255.255.255"]`},
		{`[inNetwork("192.0.2.1", "::/0"), inNetwork("::1", "0.0.0.0/0"), inNetwork("::ffff:192.0.2.1", "192.0.2.1")]`, `[false,false,true]`},
		{`inNetwork("192.0.2.1", "lan")`, `! inNetwork: "lan" is not`},
	})
}

func TestIsKeyPair(t *testing.T) {
	pair := func(seed string) (certificate, key string) {
		private := ed25519.NewKeyFromSeed([]byte(strings.Repeat(seed, ed25519.SeedSize)))
		signed, err := x509.CreateCertificate(strings.NewReader(strings.Repeat(seed, 64)), &x509.Certificate{}, &x509.Certificate{}, private.Public(), private)
		if err != nil {
			t.Fatal(err)
		}
		encoded, err := x509.MarshalPKCS8PrivateKey(private)
		if err != nil {
			t.Fatal(err)
		}
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
			string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded}))
	}
	certificate, key := pair("a")
	other, otherKey := pair("b")
	call := func(certificate, key string) string { return fmt.Sprintf("isKeyPair(%q, %q)", certificate, key) }
	check(t, [][2]string{
		{call(certificate, key), `true`},
		{call(strings.ReplaceAll(certificate+other, "\n", "\r\n"), key), `true`},
		{call(other+certificate, key), `false`},
		{call(certificate, otherKey), `false`},
		{call(certificate[:100], key), `false`},
		{call(certificate, ""), `false`},
		{call("Bag Attributes\n"+certificate, key+strings.Repeat("\n", 1<<14)), `true`},
		{call(other[:100]+"\n"+certificate, key), `false`},
		{call(certificate+other[:100], key), `false`},
		{call(certificate+key, key), `false`},
		{call(certificate, key[:40]+"\n"+key), `false`},
	})
}
