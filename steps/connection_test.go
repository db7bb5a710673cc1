package steps

import (
	"strings"
	"testing"

	"flowd.dev/flowd/engine/step"
)

func TestConnectionsThatAreRefused(t *testing.T) {
	const url = "https://example.com/api"
	oauth2 := oauth2Auth{TokenURL: url, ClientID: "a"}
	for want, c := range map[string]connection{
		"url must be a valid URL":        {URL: "example.com"},
		"url cannot hold a login":        {URL: "https://ann:pw@example.com"},
		"url cannot have a query":        {URL: url + "?key=1"},
		"proxy must be a valid URL":      {URL: url, Proxy: secretText{Text: "proxy:3128"}},
		"tls.secret needs an https URL":  {URL: "http://example.com", TLS: httpTLS{Secret: "client"}},
		"must both be PEM text":          {URL: url, TLS: httpTLS{Certificate: "/tls/tls.crt"}},
		"auth or an Authorization":       {URL: url, Auth: &httpAuth{OAuth2: oauth2}, Headers: map[string]secretText{"authorization": {Secret: "s"}}},
		"secret or password, not both":   {URL: url, Auth: &httpAuth{Basic: &basicAuth{Secret: "s", Password: "p"}}},
		"tokenURL must be a valid URL":   {URL: url, Auth: &httpAuth{OAuth2: oauth2Auth{TokenURL: "/token"}}},
		"cannot set grant_type or scope": {URL: url, Auth: &httpAuth{OAuth2: oauth2Auth{TokenURL: url, Params: map[string]string{"scope": "a"}}}},
		"region must be the name of one": {URL: url, Auth: &httpAuth{AWS: awsAuth{Service: "s3", Region: "example.org/", Role: "arn"}}},
		"secretAccessKey go together":    {URL: url, Auth: &httpAuth{AWS: awsAuth{Service: "s3", AccessKeyID: "a"}}},
	} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPathsOfAConnection(t *testing.T) {
	named := step.Connection[connection]{Name: "api", Settings: connection{URL: "https://example.com/api/"}}
	for path, want := range map[string]string{
		"":              "https://example.com/api/",
		"/users?all=1":  "https://example.com/api/users?all=1",
		"/vhosts/%2F":   "https://example.com/api/vhosts/%2F",
		"/a..b/.c?d=..": "https://example.com/api/a..b/.c?d=..",
		"users":         "", "https://example.org/": "", "/../admin": "", "/a/%2E%2e": "", "/a/..;/b": "", `/a\..\b`: "", "/100%": "", "/a#b": "",
	} {
		request := httpRequest{Connection: named, Path: path}
		if err := request.Validate(); (err == nil) != (want != "") || err == nil && request.target() != want {
			t.Errorf("%q: got %q, %v; want %q", path, request.target(), err, want)
		}
	}
}
