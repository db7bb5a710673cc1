package testscripts

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"encoding/pem"
	"math/big"
	"os"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// writeTLSSecret is `tls-secret FILE NAMESPACE/NAME HOSTNAME...`. The Secret has a certificate for each hostname, and the
// key of the first, one line of which is then in $KEY_LINE.
func writeTLSSecret(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 3 {
		ts.Fatalf("usage: tls-secret FILE NAMESPACE/NAME HOSTNAME...")
	}
	data := map[string]string{}
	for i, hostname := range args[2:] {
		certificate, key, err := keyPairFor(hostname)
		ts.Check(err)
		if data[corev1.TLSCertKey] += certificate; i == 0 {
			data[corev1.TLSPrivateKeyKey] = key
			ts.Setenv("KEY_LINE", strings.Split(key, "\n")[2])
		}
	}
	namespace, name, _ := strings.Cut(args[1], "/")
	text, err := json.Marshal(corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		StringData: data,
	})
	ts.Check(err)
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), text, 0o600))
}

// keyPairFor leaves nothing to chance, since a crash test compares one run of a script with another.
func keyPairFor(hostname string) (certificate, key string, err error) {
	seed := sha256.Sum256([]byte(hostname))
	private, err := ecdsa.ParseRawPrivateKey(elliptic.P256(), seed[:])
	if err != nil {
		return "", "", err
	}
	template := &x509.Certificate{SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: hostname}, DNSNames: []string{hostname}}
	signed, err := x509.CreateCertificate(nil, template, template, private.Public(), private)
	if err != nil {
		return "", "", err
	}
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encoded})), err
}
