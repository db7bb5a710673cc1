package helm

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/chart/common"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

// A cluster is what one rendering sees of the cluster.
type cluster struct {
	ctx   context.Context
	call  *step.Call
	guard *gotemplate.Guard

	// hidden are objects that the chart is not shown, and own those of the subject's that it has been shown.
	hidden, own []step.Object

	served common.VersionSet
	// groupsFound are those of the APIs that a template asked for and served has.
	groupsFound []string
	// missed are those that a template asked for and served lacks.
	missed map[string]bool
	// secrets has the values of the Secrets that were looked up, both as they are and in base64.
	secrets map[string]bool
}

func (c *cluster) capabilities() (*common.Capabilities, error) {
	text, err := c.call.ServerVersion(c.ctx)
	if err != nil {
		return nil, err
	}
	version, err := common.ParseKubeVersion(text)
	if err != nil {
		return nil, fmt.Errorf("the server's version: %w", err)
	}
	if c.served, err = c.call.Served(c.ctx); err != nil {
		return nil, err
	}
	c.served = slices.DeleteFunc(c.served, c.hidesAPI)
	capabilities := common.DefaultCapabilities.Copy()
	capabilities.KubeVersion, capabilities.APIVersions = *version, c.served
	return capabilities, nil
}

// asked is told of each argument of .Capabilities.APIVersions.Has.
func (c *cluster) asked(text string) {
	const mostMissed, entrySteps = 100, 10
	if c.guard.Charge(entrySteps*float64(len(c.served)), 0); !apiName().MatchString(text) || c.hidesAPI(text) {
		return
	}
	if c.served.Has(text) {
		if group := groupOf(text); strings.Contains(group, ".") && !slices.Contains(c.groupsFound, group) {
			c.groupsFound = append(c.groupsFound, group)
		}
		return
	}
	if c.missed[text] = true; len(c.missed) > mostMissed {
		panic(fmt.Errorf("the chart asks for more than %d APIs that the cluster does not have", mostMissed))
	}
}

func groupOf(api string) string {
	group, _, _ := strings.Cut(api, "/")
	return group
}

func uidOf(o step.Object) string { return textAt(o, "metadata", "uid") }

var crdAddress = step.Address{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"}

// hidesAPI reports whether a hidden CRD is of the API's group.
func (c *cluster) hidesAPI(api string) bool {
	return slices.ContainsFunc(c.hidden, func(o step.Object) bool {
		return o["kind"] == crdAddress.Kind && textAt(o, "spec", "group") == groupOf(api)
	})
}

func (c *cluster) noteOwnCRDs() {
	crds, err := c.call.ListOwned(c.ctx, crdAddress)
	c.guard.Stop(err)
	for _, crd := range crds {
		if slices.Contains(c.groupsFound, textAt(crd, "spec", "group")) {
			c.own = append(c.own, crd)
		}
	}
}

var apiName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^((?:[a-z0-9][a-z0-9.-]*/)?v\d[a-z0-9]*)(?:/([A-Z]\w*))?$`)
})

// confirmMissed keeps an outage from passing for an absence, which would have objects pruned.
func (c *cluster) confirmMissed() error {
	for _, text := range slices.Sorted(maps.Keys(c.missed)) {
		parts := apiName().FindStringSubmatch(text)
		if err := c.call.ConfirmUnserved(c.ctx, parts[1], parts[2]); err != nil {
			return err
		}
	}
	return nil
}

// lookup is the template function.
func (c *cluster) lookup(apiVersion, kind, namespace, name string) (map[string]any, error) {
	const lookupSteps = 1e6 // It may start a watch.
	if c.guard.Charge(lookupSteps, 0); apiVersion == "" || kind == "" {
		return nil, errors.New("lookup needs an apiVersion and a kind")
	}
	address := step.Address{APIVersion: apiVersion, Kind: kind, Namespace: namespace, AllNamespaces: namespace == "", Name: name}
	found, err := c.call.List(c.ctx, address)
	if err != nil {
		// The kind may be one that the chart is about to install.
		if served, unknown := c.call.FirstServed(c.ctx, kind, []string{apiVersion}); served == "" && unknown == nil {
			return map[string]any{}, nil
		}
		c.guard.Stop(fmt.Errorf("lookup: %w", err))
	}
	if len(found) > 0 {
		own, err := c.call.ListOwned(c.ctx, address)
		c.guard.Stop(err)
		c.own = append(c.own, own...)
	}
	hidden := lo.KeyBy(c.hidden, uidOf)
	found = lo.Reject(found, func(o step.Object, _ int) bool { return hidden[uidOf(o)] != nil })
	items := lo.ToAnySlice(found)
	c.guard.Charge(0, c.guard.Weigh(items))
	for _, o := range found {
		c.noteSecrets(o)
	}
	switch {
	case name == "":
		return map[string]any{"apiVersion": apiVersion, "kind": kind + "List", "metadata": map[string]any{}, "items": step.Copy(items)}, nil
	case len(found) == 0, namespace == "" && textAt(found[0], "metadata", "namespace") != "":
		return map[string]any{}, nil
	}
	return step.Copy(found[0]).(map[string]any), nil
}

func (c *cluster) noteSecrets(o step.Object) {
	// A shorter text turns up in labels by chance.
	const shortest = 6
	if data, _ := o["data"].(map[string]any); isSecret(o) {
		for key := range data {
			if decoded, _ := base64.StdEncoding.DecodeString(textAt(data, key)); len(decoded) >= shortest {
				c.secrets[string(decoded)], c.secrets[textAt(data, key)] = true, true
			}
		}
	}
}

// checkExposure refuses a value that was looked up in a Secret where all who may list an object would see it.
// A text that isPublic, such as a user's name that the chart itself gives, is no secret.
func (c *cluster) checkExposure(o step.Object, isPublic func(string) bool) error {
	for _, field := range []string{"labels", "annotations"} {
		entries, _ := step.Field(o, "metadata", field)
		texts, _ := entries.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(texts)) {
			text := textAt(texts, key)
			c.guard.Charge(float64(len(c.secrets)*(len(text)+10)), 0)
			for secret := range c.secrets {
				if isSecret(o) || !strings.Contains(text, secret) {
					continue
				}
				if !isPublic(secret) {
					return fmt.Errorf("%s would show a Secret's value in metadata.%s.%s, to all who can read the object", step.Describe(o), field, key)
				}
				delete(c.secrets, secret)
			}
		}
	}
	return nil
}

func isSecret(o step.Object) bool { return o["apiVersion"] == "v1" && o["kind"] == "Secret" }

// textAt is empty unless there is a string at the path.
func textAt(o map[string]any, path ...string) string {
	found, _ := step.Field(o, path...)
	text, _ := found.(string)
	return text
}
