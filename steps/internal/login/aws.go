package login

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sigv4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/samber/lo"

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
type AWSKey struct{ ID, Secret, Session string }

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

// assume returns an AWSKey as JSON. The client is made by hand, since the SDK's loader would use the credentials of
// flowd's own Pod, whichever workflow asks.
func (a AWS) assume(ctx context.Context, issuer *issuer) (string, time.Duration, error) {
	token, err := a.Role.Account.Token(ctx, stsAudience)
	if err != nil {
		return "", 0, err
	}
	issuer.credentials = append(issuer.credentials, token)
	client := sts.New(sts.Options{
		Region: a.Region, BaseEndpoint: lo.EmptyableToPtr(a.Role.STSURL), HTTPClient: issuer.client(), Retryer: aws.NopRetryer{},
	})
	granted, err := client.AssumeRoleWithWebIdentity(ctx, &sts.AssumeRoleWithWebIdentityInput{
		RoleArn: &a.Role.ARN, RoleSessionName: new(web.UserAgent), WebIdentityToken: &token, DurationSeconds: new(int32(roleLifetime.Seconds())),
	})
	// The SDK's own text has the request's id, which would make each retry look like a new failure.
	refused, isRefusal := errors.AsType[interface {
		error
		ErrorCode() string
		ErrorMessage() string
	}](err)
	switch {
	case isRefusal:
		return "", 0, fmt.Errorf("%s: %s", refused.ErrorCode(), refused.ErrorMessage())
	case err != nil:
		return "", 0, err
	case granted.Credentials == nil:
		return "", 0, errors.New("the reply holds no key")
	}
	key := granted.Credentials
	text, err := json.Marshal(AWSKey{aws.ToString(key.AccessKeyId), aws.ToString(key.SecretAccessKey), aws.ToString(key.SessionToken)})
	return string(text), roleLifetime, err
}
