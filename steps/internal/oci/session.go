package oci

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"strings"
	"time"
)

// Tokens is where the key that a token stands for is kept between requests, as step.Cache does.
type Tokens interface {
	Fetch(ctx context.Context, key any, fetch func(context.Context) (string, time.Duration, error)) (string, error)
	Forget(key any, text string)
}

// A session is a signingKey in the form in which it is kept.
type session struct {
	ID      string
	Private []byte
}

func (k signingKey) encode() string {
	text, _ := json.Marshal(session{k.id, x509.MarshalPKCS1PrivateKey(k.private)}) // Text and bytes always marshal.
	return string(text)
}

func decodeKey(text string) (key signingKey, err error) {
	var kept session
	if err = json.Unmarshal([]byte(text), &kept); err == nil {
		key.id = kept.ID
		key.private, err = x509.ParsePKCS1PrivateKey(kept.Private)
	}
	return key, err
}

// lifetime reads the expiry of the key's token, which is a JWT. One that states none is not used again.
func (k signingKey) lifetime() time.Duration {
	_, rest, _ := strings.Cut(k.id, ".")
	encoded, _, _ := strings.Cut(rest, ".")
	payload, _ := base64.RawURLEncoding.DecodeString(encoded)
	var claims struct{ Exp int64 }
	if json.Unmarshal(payload, &claims) != nil {
		return 0
	}
	return max(0, time.Until(time.Unix(claims.Exp, 0))) //nolint:forbidigo // OCI has dated it by its own clock.
}
