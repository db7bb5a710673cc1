package steps

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/login"
	"flowd.dev/flowd/steps/internal/oci"
)

// httpAuth is the input that says how to log in. It names Secrets, and open reads them.
type httpAuth struct {
	Basic          *basicAuth         `json:"basic,omitempty" oneof:"scheme" doc:"A user name and a password."`
	Bearer         secretText         `json:"bearer,omitzero" oneof:"scheme" doc:"A token. Space around it is dropped."`
	OAuth2         oauth2Auth         `json:"oauth2,omitzero" oneof:"scheme" doc:"Get a token with OAuth 2 client credentials."`
	ServiceAccount serviceAccountAuth `json:"serviceAccount,omitzero" oneof:"scheme" doc:"Send a token of the workflow's ServiceAccount."`
	AWS            awsAuth            `json:"aws,omitzero" oneof:"scheme" doc:"Sign the request with AWS Signature Version 4."`
	OCI            *oci.Auth          `json:"oci,omitempty" oneof:"scheme" doc:"Sign the request for Oracle Cloud, with a user's API key, as an instance principal or as a workload."`
}

type basicAuth struct {
	Secret    string `json:"secret,omitempty" oneof:"source" nonempty:"true" written:"true" doc:"A Secret with the keys username and password."`
	Namespace string `json:"namespace,omitempty" written:"true" doc:"The Secret's namespace. The default is the workflow's."`
	Username  string `json:"username,omitempty" oneof:"source" doc:"The user's name."`
	Password  string `json:"password,omitempty" doc:"The user's password."`
}

type oauth2Auth struct {
	TokenURL     string            `json:"tokenURL" required:"true" nonempty:"true" syntax:"url" doc:"Where to get the token."`
	Secret       string            `json:"secret,omitempty" oneof:"source" nonempty:"true" written:"true" doc:"A Secret with the keys clientID and clientSecret."`
	Namespace    string            `json:"namespace,omitempty" written:"true" doc:"The Secret's namespace. The default is the workflow's."`
	ClientID     string            `json:"clientID,omitempty" oneof:"source" nonempty:"true" doc:"The client's name."`
	ClientSecret string            `json:"clientSecret,omitempty" doc:"The client's password."`
	Scopes       []string          `json:"scopes,omitempty" doc:"The scopes to ask for."`
	Params       map[string]string `json:"params,omitempty" doc:"More parameters of the request for a token, such as audience."`
}

type serviceAccountAuth struct {
	Audience string `json:"audience" required:"true" nonempty:"true" written:"true" doc:"The name by which the service knows tokens that are meant for it."`
}

type awsAuth struct {
	Region          string `json:"region" required:"true" nonempty:"true" doc:"The region, such as eu-west-1."`
	Service         string `json:"service" required:"true" nonempty:"true" doc:"The name that the service signs with, such as execute-api."`
	Secret          string `json:"secret,omitempty" oneof:"source" nonempty:"true" written:"true" doc:"A Secret with the keys AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps AWS_SESSION_TOKEN."`
	Namespace       string `json:"namespace,omitempty" written:"true" doc:"The Secret's namespace. The default is the workflow's."`
	Role            string `json:"role,omitempty" oneof:"source" nonempty:"true" written:"true" doc:"The ARN of a role to assume, with a token of the workflow's ServiceAccount."`
	STSURL          string `json:"stsURL,omitempty" syntax:"url" written:"true" doc:"The server that grants the role. The default is that of the region, in AWS's public cloud, GovCloud or China."`
	AccessKeyID     string `json:"accessKeyID,omitempty" oneof:"source" nonempty:"true" doc:"The key's name."`
	SecretAccessKey string `json:"secretAccessKey,omitempty" doc:"The key."`
	SessionToken    string `json:"sessionToken,omitempty" doc:"The token of a temporary key."`
}

// validate quotes no value: a key may have been put in the wrong field. a may be nil, here and below.
func (a *httpAuth) validate() error {
	switch {
	case a == nil:
		return nil
	case a.OCI != nil:
		return a.OCI.Validate()
	case a.Basic != nil && a.Basic.Secret != "" && a.Basic.Password != "":
		return errors.New("give auth.basic.secret or password, not both")
	case a.Basic != nil && strings.Contains(a.Basic.Username, ":"):
		return errColonInUsername
	case a.OAuth2.Secret != "" && a.OAuth2.ClientSecret != "":
		return errors.New("give auth.oauth2.secret or clientSecret, not both")
	case a.OAuth2.Params["grant_type"]+a.OAuth2.Params["scope"] != "":
		return errors.New("auth.oauth2.params cannot set grant_type or scope; give scopes in scopes")
	case a.OAuth2.TokenURL != "":
		return checkServerURL("auth.oauth2.tokenURL", a.OAuth2.TokenURL)
	case (a.AWS.AccessKeyID == "") != (a.AWS.SecretAccessKey == ""):
		return errors.New("auth.aws.accessKeyID and secretAccessKey go together")
	case a.AWS.Region != "" && len(validation.IsDNS1123Label(strings.TrimSpace(a.AWS.Region))) > 0:
		return errors.New("auth.aws.region must be the name of one, such as eu-west-1")
	case a.AWS.STSURL != "" && a.AWS.Role == "":
		return errors.New("auth.aws.stsURL goes with role")
	case a.AWS.STSURL != "":
		return checkServerURL("auth.aws.stsURL", a.AWS.STSURL)
	}
	return nil
}

var errColonInUsername = errors.New(`auth.basic.username holds a ":", after which the server would take the rest for the password`)

func (a *httpAuth) needs(n *step.Needs) {
	if a == nil {
		return
	}
	if a.Basic != nil {
		needSecret(n, a.Basic.Namespace, a.Basic.Secret)
	}
	needSecret(n, a.Bearer.Namespace, a.Bearer.Secret)
	needSecret(n, a.OAuth2.Namespace, a.OAuth2.Secret)
	needSecret(n, a.AWS.Namespace, a.AWS.Secret)
	if a.ServiceAccount.Audience != "" || a.AWS.Role != "" {
		n.Token()
	}
}

// open reads the credentials, and has them masked.
func (a *httpAuth) open(ctx context.Context, call *step.Call) (login.Method, error) {
	switch {
	case a == nil:
		return login.None{}, nil
	case a.OCI != nil:
		call.Hide([]any{a.OCI.Key, a.OCI.Passphrase})
		return login.OCI{Auth: *a.OCI}, nil
	case a.Basic != nil:
		return a.Basic.open(ctx, call)
	case a.OAuth2.TokenURL != "":
		return a.OAuth2.open(ctx, call)
	case a.AWS.Service != "":
		return a.AWS.open(ctx, call)
	case a.ServiceAccount.Audience != "":
		account, err := call.Account()
		return login.ServiceAccount{Account: account, Audience: a.ServiceAccount.Audience}, err
	}
	token, err := a.Bearer.read(ctx, call, "token")
	if token = strings.TrimSpace(token); err == nil {
		err = checkHeaderValue("Authorization", token)
	}
	call.Hide(token)
	return login.Fixed{Scheme: "Bearer", Credentials: token}, err
}

func (a basicAuth) open(ctx context.Context, call *step.Call) (login.Method, error) {
	err := readKeys(ctx, call, a.Namespace, a.Secret, secretKey{"username", &a.Username, true}, secretKey{"password", &a.Password, true})
	if err == nil && strings.Contains(a.Username, ":") {
		err = step.Terminal("", errColonInUsername)
	}
	method := login.Basic(a.Username, a.Password)
	call.Hide([]any{a.Password, method.Credentials})
	return method, err
}

func (a oauth2Auth) open(ctx context.Context, call *step.Call) (login.Method, error) {
	err := readKeys(ctx, call, a.Namespace, a.Secret, secretKey{"clientID", &a.ClientID, true}, secretKey{"clientSecret", &a.ClientSecret, false})
	call.Hide(a.ClientSecret)
	return login.OAuth2{
		TokenURL: strings.TrimSpace(a.TokenURL), ClientID: a.ClientID, ClientSecret: a.ClientSecret, Scopes: a.Scopes, Params: a.Params,
	}, err
}

func (a awsAuth) open(ctx context.Context, call *step.Call) (login.Method, error) {
	method := login.AWS{Region: strings.TrimSpace(a.Region), Service: strings.TrimSpace(a.Service)}
	if a.Role != "" {
		account, err := call.Account()
		method.Role = &login.AWSRole{ARN: strings.TrimSpace(a.Role), STSURL: strings.TrimSpace(a.STSURL), Account: account}
		return method, err
	}
	err := readKeys(ctx, call, a.Namespace, a.Secret, secretKey{"AWS_ACCESS_KEY_ID", &a.AccessKeyID, true},
		secretKey{"AWS_SECRET_ACCESS_KEY", &a.SecretAccessKey, true}, secretKey{"AWS_SESSION_TOKEN", &a.SessionToken, false})
	method.Key = login.AWSKey{
		ID: strings.TrimSpace(a.AccessKeyID), Secret: strings.TrimSpace(a.SecretAccessKey), Session: strings.TrimSpace(a.SessionToken),
	}
	call.Hide([]any{method.Key.Secret, method.Key.Session})
	return method, err
}
