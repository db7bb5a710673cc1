package controller

import (
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// An identity is a ServiceAccount that workflows act as. It has a cache of its own, or one could read what another may.
type identity struct {
	cache     *cache.Cache
	workflows int
}

// userOf is empty for flowd itself. A preview acts as whoever asks for it.
func userOf(p *program.Program) string {
	if p.ServiceAccount == "" || p.Preview != nil {
		return ""
	}
	return kube.AccountUser(p.Namespace, p.ServiceAccount)
}

// assume and shed are called under the controller's lock.
func (c *Controller) assume(user string) (*cache.Cache, error) {
	if user == "" {
		return c.own, nil
	}
	if c.identities[user] == nil {
		client, err := c.options.Client.As(user)
		if err != nil {
			return nil, err
		}
		c.identities[user] = &identity{cache: c.own.For(client)}
	}
	c.identities[user].workflows++
	return c.identities[user].cache, nil
}

func (c *Controller) shed(user string) {
	if known := c.identities[user]; known != nil {
		if known.workflows--; known.workflows == 0 {
			delete(c.identities, user)
		}
	}
}

func (c *Controller) caches() []*cache.Cache {
	c.mu.Lock()
	defer c.mu.Unlock()
	all := []*cache.Cache{c.own}
	for _, known := range c.identities {
		all = append(all, known.cache)
	}
	return all
}

// ownReader reads as flowd, for what is the engine's business and never shown to a step.
func (p pass) ownReader() *cache.Reader { return p.track.reader.In(p.own) }

// checkAccount is needed since the server grants a ServiceAccount's rights to its name, even once it is deleted.
func (p pass) checkAccount() error {
	if userOf(p.program) == "" {
		return nil
	}
	key := kube.ServiceAccounts.Key(p.program.Namespace, p.program.ServiceAccount)
	switch account, err := p.ownReader().Get(kube.ServiceAccounts, key); {
	case err != nil:
		return fmt.Errorf("look for %s: %w", key, err)
	case account == nil:
		if p.upkeep.started {
			p.outdated.Store(true)
			p.changed(true)
		}
		return &outcome.Error{Kind: outcome.Terminal, Reason: "ServiceAccountMissing", Err: fmt.Errorf("%s does not exist, so the workflow does not run", key)}
	}
	return nil
}

// Outdated reports whether the assignment must be stopped and started anew, as it has lost its identity.
func (r *Running) Outdated() bool { return r.workflow.outdated.Load() }

// checkHeir keeps a workflow from reading what a namesake remembered under another identity, and from running the
// finally that it left. An edit may: the admission policy has its author impersonate both accounts, and a file's is trusted.
func (p pass) checkHeir(record *statesecret.Record) error {
	// Whoever writes Workflows in flowd's own namespace is as trusted as its files.
	amongTrusted := p.id.Namespace == p.state.Key().Namespace && (p.resource == "" || record.Resource == "")
	if record.Resource == p.resource || record.Account == p.program.ServiceAccount || amongTrusted || !record.Progress || p.progressStore.Empty() {
		return nil
	}
	earlier := "flowd itself; run its file once with this serviceAccountName"
	if record.Account != "" {
		earlier = "ServiceAccount " + record.Account + "; act as that"
	}
	return &outcome.Error{Kind: outcome.Retry, Reason: "ForeignProgress", Err: fmt.Errorf(
		"an earlier workflow of this name stored progress as %s, take another name, or have whoever runs flowd do: kubectl delete secrets %s",
		earlier, p.progressStore.Selection())}
}
