package steps

import (
	"context"
	"encoding/base64"
	"net/http"
	"strings"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/oci"
	"flowd.dev/flowd/steps/internal/web"
)

type httpAuth struct {
	Basic  *basicAuth `json:"basic" oneof:"scheme" doc:"A user name and a password."`
	Bearer string     `json:"bearer" oneof:"scheme" nonempty:"true" doc:"A token. Space around it is dropped."`
	OCI    *oci.Auth  `json:"oci" oneof:"scheme" doc:"Sign the request for Oracle Cloud, with a user's API key, as an instance principal or as a workload."`
}

type basicAuth struct {
	Username string `json:"username" required:"true" doc:"The user's name."`
	Password string `json:"password" doc:"The user's password."`
}

func (a httpAuth) authorize(call *step.Call, header http.Header) {
	switch {
	case a.OCI != nil: // A signature is dated, so it is left to send.
		call.Hide([]any{a.OCI.Key, a.OCI.Passphrase})
	case a.Basic != nil:
		call.Hide(a.Basic.Password)
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(a.Basic.Username+":"+a.Basic.Password)))
	default:
		header.Set("Authorization", "Bearer "+strings.TrimSpace(a.Bearer))
	}
}

// An exchange is a reply, and the credentials that were made on the way to it.
type exchange struct {
	reply       web.Reply
	credentials []string
}

// send makes the request. a may be nil.
func (a *httpAuth) send(ctx context.Context, request web.Request, dial step.Dialer) (e exchange, err error) {
	if a != nil && a.OCI != nil {
		e.reply, e.credentials, err = a.OCI.Send(ctx, request, dial)
	} else {
		e.reply, err = request.Send(ctx, dial)
	}
	return e, err
}

// hideCredentials hides what follows the scheme, since a server may quote just that.
func hideCredentials(call *step.Call, header http.Header) {
	authorization := header.Get("Authorization")
	if _, credentials, found := strings.Cut(authorization, " "); found {
		authorization = credentials
	}
	call.Hide(authorization)
}
