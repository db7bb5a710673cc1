package interpreter

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/step"
)

// Outside is what the steps of a workflow share to reach outside services.
type Outside struct {
	Dial  dialer.Dialer
	Cache plugin.Cache
	// Token is nil if the workflow has no ServiceAccount.
	Token plugin.TokenSource
}

func (h *host) Dialer() dialer.Dialer { return h.caller.outside.Dial }
func (h *host) Cache() plugin.Cache   { return h.caller.outside.Cache }

func (h *host) Account() (plugin.TokenSource, error) {
	if h.caller.outside.Token == nil {
		return nil, outcome.Terminalf("a token needs spec.serviceAccountName, since flowd gives out none of its own account")
	}
	return h.caller.outside.Token, nil
}

func (h *host) Connection(name string, into any) (bool, error) {
	return h.vars.program.Connections.Fill(name, h.at.scope, into)
}

func (h *host) Secret(ctx context.Context, namespace, name string) (map[string]string, error) {
	// Credentials are at home, also for a step that acts on another cluster.
	session, cluster := h.Session, h.at.cluster
	defer func() { h.Session, h.at.cluster = session, cluster }()
	h.Session, h.at.cluster = h.caller.session, plugin.Remote{}

	namespace = cmp.Or(namespace, h.vars.program.Namespace)
	found, err := h.stepCluster.Read(ctx, plugin.Query{APIVersion: "v1", Kind: "Secret", Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if h.step.Plugin.Definition.NewThing != nil {
		found = h.orLastLogin(namespace+"/"+name, found)
	}
	if len(found) == 0 {
		return nil, step.Wait("SecretMissing", fmt.Sprintf("Secret %s/%s does not exist", namespace, name))
	}
	values := map[string]string{}
	for key, encoded := range value.Map(found[0], "data") {
		decoded, _ := base64.StdEncoding.DecodeString(value.String(encoded)) // The server has checked it.
		values[key] = string(decoded)
	}
	return values, nil
}
