package expression

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
)

// maxKeyBytes holds an RSA key of 8,192 bits. The work of checking a key grows faster than its length.
const maxKeyBytes = 5 << 10

// isKeyPair asks more than a Go server would, which passes over damaged blocks and does not look at the issuers.
func isKeyPair(e *evaluation, args []any) (any, error) {
	certificate, key := args[0].(string), args[1].(string)
	chain, keys := wholeBlocks(certificate), wholeBlocks(key)
	for _, block := range chain {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return false, nil
		}
	}
	keyBytes := 0
	for _, block := range keys {
		keyBytes += len(block.Bytes)
	}
	if len(chain) == 0 || len(keys) == 0 || keyBytes > maxKeyBytes {
		return false, nil
	}
	if err := e.spend(keyBytes * keyBytes / 8); err != nil {
		return nil, err
	}
	_, err := tls.X509KeyPair([]byte(certificate), []byte(key))
	return err == nil, nil
}

// wholeBlocks returns none if one of the text's PEM blocks is damaged.
func wholeBlocks(text string) (blocks []*pem.Block) {
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		blocks = append(blocks, block)
	}
	if len(blocks) != strings.Count(text, "-----BEGIN") || len(blocks) != strings.Count(text, "-----END") {
		return nil
	}
	return blocks
}
