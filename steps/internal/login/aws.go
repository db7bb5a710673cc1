package login

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/web"
)

// AWS signs with Signature Version 4, by a Role if it has one, and else by its Key.
type AWS struct {
	Region, Service string
	Key             AWSKey
	Role            *AWSRole
}

// An AWSKey has a Session if it is temporary.
type AWSKey struct {
	ID      string `xml:"AccessKeyId"`
	Secret  string `xml:"SecretAccessKey"`
	Session string `xml:"SessionToken"`
}

// An AWSRole is one that trusts the workflow's ServiceAccount.
type AWSRole struct {
	ARN string
	// STSURL is empty for the region's server.
	STSURL  string
	Account step.Account `json:"-"`
}

const (
	stsAudience = "sts.amazonaws.com"
	// roleLifetime is one that every role allows.
	roleLifetime = time.Hour
)

// Send implements Method.
func (a AWS) Send(ctx context.Context, request web.Request, outside Outside) (reply web.Reply, credentials []string, err error) {
	key := a.Key
	if a.Role != nil {
		issuer := &issuer{like: request, outside: outside, key: a.Role}
		text, err := outside.Cache.Fetch(ctx, a.Role, func(ctx context.Context) (string, time.Duration, error) { return a.assume(ctx, issuer) })
		if credentials = issuer.credentials; err != nil {
			return reply, credentials, NotSent(fmt.Errorf("assume the role %s: %w", a.Role.ARN, web.Cause(err, request.Limit)))
		}
		_ = json.Unmarshal([]byte(text), &key) // assume has made it.
		credentials = append(credentials, key.Secret, key.Session)
	}
	request.Sign = func(r *http.Request) error {
		err := a.sign(r, request.Body, key, time.Now()) //nolint:forbidigo // AWS holds this against its own clock.
		_, signature, _ := strings.Cut(r.Header.Get("Authorization"), "Signature=")
		credentials = append(credentials, signature)
		return err
	}
	reply, err = request.Send(ctx, outside.Dial)
	return reply, credentials, err
}

func (a AWS) sign(r *http.Request, body string, key AWSKey, at time.Time) error {
	if r.ContentLength == 0 {
		body = "" // A redirect may have dropped it.
	}
	sum := sha256.Sum256([]byte(body))
	digest := hex.EncodeToString(sum[:])
	isS3 := a.Service == "s3"
	// These refuse a request that does not state its body's digest.
	if isS3 || a.Service == "aoss" {
		r.Header.Set("X-Amz-Content-Sha256", digest)
	}
	signer := sigv4.NewSigner(func(options *sigv4.SignerOptions) { options.DisableURIPathEscaping = isS3 })
	credentials := aws.Credentials{AccessKeyID: key.ID, SecretAccessKey: key.Secret, SessionToken: key.Session}
	return signer.SignHTTP(r.Context(), credentials, r, digest, a.Service, a.Region, at)
}

// assume returns an AWSKey as JSON. The request needs no signature. The SDK's client for it is not used, since every start
// of flowd would pay for loading that.
func (a AWS) assume(ctx context.Context, issuer *issuer) (string, time.Duration, error) {
	token, err := a.Role.Account.Token(ctx, stsAudience)
	if err != nil {
		return "", 0, err
	}
	issuer.credentials = append(issuer.credentials, token)
	form := url.Values{
		"Action": {"AssumeRoleWithWebIdentity"}, "Version": {"2011-06-15"}, "RoleArn": {a.Role.ARN}, "RoleSessionName": {web.UserAgent},
		"WebIdentityToken": {token}, "DurationSeconds": {strconv.Itoa(int(roleLifetime.Seconds()))},
	}
	reply, err := issuer.send(ctx, http.MethodPost, a.stsURL(), http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}, form.Encode())
	if err != nil {
		return "", 0, err
	}
	var answer struct {
		Key   AWSKey `xml:"AssumeRoleWithWebIdentityResult>Credentials"`
		Error struct{ Code, Message string }
	}
	switch err := xml.Unmarshal([]byte(reply.Body), &answer); {
	case answer.Error.Code != "":
		// The rest of the reply has the request's id, which would make each retry look like a new failure.
		return "", 0, fmt.Errorf("%s: %s", answer.Error.Code, answer.Error.Message)
	case reply.Status != http.StatusOK:
		return "", 0, errors.New(reply.Describe())
	case err != nil || answer.Key.ID == "" || answer.Key.Secret == "":
		return "", 0, errors.New("the reply holds no key")
	}
	text, err := json.Marshal(answer.Key)
	return string(text), roleLifetime, err
}

func (a AWS) stsURL() string {
	switch {
	case a.Role.STSURL != "":
		return a.Role.STSURL
	case strings.HasPrefix(a.Region, "cn-"):
		return "https://sts." + a.Region + ".amazonaws.com.cn/"
	}
	return "https://sts." + a.Region + ".amazonaws.com/"
}
