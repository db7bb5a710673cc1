package steps

import (
	"encoding/base64"
	"net/http"
	"strings"

	"flowd.dev/flowd/engine/step"
)

type httpAuth struct {
	Basic  *basicAuth `json:"basic" oneof:"scheme" doc:"A user name and a password."`
	Bearer string     `json:"bearer" oneof:"scheme" nonempty:"true" doc:"A token. Space around it is dropped."`
}

type basicAuth struct {
	Username string `json:"username" required:"true" doc:"The user's name."`
	Password string `json:"password" doc:"The user's password."`
}

func (a httpAuth) authorize(call *step.Call, header http.Header) {
	if a.Basic == nil {
		header.Set("Authorization", "Bearer "+strings.TrimSpace(a.Bearer))
		return
	}
	call.Hide(a.Basic.Password)
	header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(a.Basic.Username+":"+a.Basic.Password)))
}

// hideCredentials hides what follows the scheme, since a server may quote just that.
func hideCredentials(call *step.Call, header http.Header) {
	authorization := header.Get("Authorization")
	if _, credentials, found := strings.Cut(authorization, " "); found {
		authorization = credentials
	}
	call.Hide(authorization)
}
