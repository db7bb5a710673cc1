package kube

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/kinds"
)

// The resources that the engine uses itself.
var (
	Secrets, Events, Namespaces, ServiceAccounts = kinds.Secrets, kinds.Events, kinds.Namespaces, kinds.ServiceAccounts
	Claims, Volumes, Leases, CRDs, Workflows     = kinds.Claims, kinds.Volumes, kinds.Leases, kinds.CRDs, kinds.Workflows
)

// NotServedError means that the server does not know a kind. It never proves that an object is gone.
type NotServedError struct {
	Kind schema.GroupVersionKind
	// Instead is the kind in a version that is served. It is zero if none is known to be.
	Instead schema.GroupVersionKind
}

func (e *NotServedError) Error() string {
	if !e.Instead.Empty() {
		return fmt.Sprintf("the server has no kind %s in %s; it has it in %s", e.Kind.Kind, e.Kind.GroupVersion(), e.Instead.GroupVersion())
	}
	return fmt.Sprintf("the server has no kind %s in %s; is its CRD installed?", e.Kind.Kind, e.Kind.GroupVersion())
}

func IsNotServed(err error) bool {
	_, notServed := errors.AsType[*NotServedError](err)
	return notServed
}

// ServedInstead returns the kind in another version, if the error says that only its version is not served.
func ServedInstead(err error) (_ schema.GroupVersionKind, found bool) {
	if notServed, ok := errors.AsType[*NotServedError](err); ok {
		return notServed.Instead, !notServed.Instead.Empty()
	}
	return schema.GroupVersionKind{}, false
}

// UnwatchableError means that a kind is used in a way that needs a watch, and its server offers none.
type UnwatchableError struct{ Kind schema.GroupVersionKind }

func (e *UnwatchableError) Error() string {
	const message = "%s of %s cannot be watched, so steps can read it, but it can be neither a trigger nor owned"
	return fmt.Sprintf(message, e.Kind.Kind, e.Kind.GroupVersion())
}

// Known returns a kind's resource if an earlier Resolve found it.
func (c *Client) Known(kind schema.GroupVersionKind) (Resource, bool) {
	found, _ := c.resources.Load(kind)
	resource, ok := found.(Resource)
	return resource, ok
}

// Resolve finds out how a kind is served. It asks only about the kind's own group, so a broken group cannot delay it.
func (c *Client) Resolve(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	if resource, ok := c.Known(kind); ok {
		return resource, nil
	}
	return c.ResolveAnew(ctx, kind)
}

// ResolveAnew is Resolve without the remembered answer, since an edit of a CRD may add or remove a subresource.
func (c *Client) ResolveAnew(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	resource, err := c.lookUp(ctx, kind)
	if !IsNotServed(err) || kind.Group == "" {
		return resource, err
	}
	versions, outage := c.VersionsOf(ctx, kind.GroupKind())
	switch {
	case slices.Contains(versions, kind.Version):
		return c.lookUp(ctx, kind) // It has just arrived.
	case len(versions) > 0:
		return Resource{}, &NotServedError{Kind: kind, Instead: kind.GroupKind().WithVersion(versions[0])}
	case outage != nil:
		// Callers pass over a kind that is served in no version, so that must be certain.
		return Resource{}, fmt.Errorf("the server has no kind %s in %s, and may have it in another version: %w", kind.Kind, kind.GroupVersion(), outage)
	}
	return Resource{}, err
}

// VersionsOf asks in which versions a kind is served, the best first. With an error there may be more. It is not for
// Kubernetes' core kinds.
func (c *Client) VersionsOf(ctx context.Context, kind schema.GroupKind) (versions []string, outage error) {
	var group metav1.APIGroup
	if err := c.getJSON(ctx, "/apis/"+kind.Group, &group); err != nil && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("look up %s: %w", kind.Group, err)
	}
	for _, version := range group.Versions[:min(len(group.Versions), mostVersions)] {
		if _, err := c.lookUp(ctx, kind.WithVersion(version.Version)); err == nil {
			versions = append(versions, version.Version)
		} else if !IsNotServed(err) {
			outage = err
		}
	}
	return versions, outage
}

// mostVersions bounds the requests that another cluster can cause by listing versions of one group.
const mostVersions = 10

// ResolveInAnyVersion is Resolve for work that needs only metadata, which is the same in every version.
func (c *Client) ResolveInAnyVersion(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	resource, err := c.Resolve(ctx, kind)
	if other, found := ServedInstead(err); found {
		return c.Resolve(ctx, other)
	}
	return resource, err
}

// Serves asks the server whether it has a kind in this very version. An empty Kind means any.
func (c *Client) Serves(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	_, err := c.lookUp(ctx, kind)
	if IsNotServed(err) {
		c.Forget(kind)
		return false, nil
	}
	return err == nil, err
}

func (c *Client) lookUp(ctx context.Context, kind schema.GroupVersionKind) (Resource, error) {
	served, err := c.discover(context.WithValue(ctx, wantedKind{}, kind), kind.GroupVersion())
	if err != nil && !apierrors.IsNotFound(err) {
		return Resource{}, fmt.Errorf("look up %s: %w", kind.GroupVersion(), err)
	}
	for _, entry := range served {
		if entry.Kind != cmp.Or(kind.Kind, entry.Kind) || strings.Contains(entry.Name, "/") || len(entry.Name) > validation.DNS1123SubdomainMaxLength {
			continue
		}
		has := func(subresource string) bool {
			return slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == entry.Name+"/"+subresource })
		}
		resource := Resource{GroupVersionKind: kind, Plural: entry.Name, Namespaced: entry.Namespaced, HasStatus: has("status"), HasScale: has("scale")}
		resource.Unwatchable = len(entry.Verbs) > 0 && !slices.Contains(entry.Verbs, "watch")
		c.resources.Store(kind, resource)
		return resource, nil
	}
	return Resource{}, &NotServedError{Kind: kind}
}

// Forget makes the next Resolve ask again, for a kind whose CRD may have changed.
func (c *Client) Forget(kind schema.GroupVersionKind) { c.resources.Delete(kind) }

func (c *Client) discover(ctx context.Context, version schema.GroupVersion) ([]metav1.APIResource, error) {
	var list metav1.APIResourceList
	err := c.getJSON(ctx, versionPath(version), &list)
	return list.APIResources, err
}

func (c *Client) getJSON(ctx context.Context, path string, into any) error {
	body, err := send(ctx, c.rest.Get().AbsPath(path))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

// FindKind looks a kind up as people name it: by kind, plural or short name in any case, with ".group" after it
// if several groups have one. It gives the best version that has it.
func (c *Client) FindKind(ctx context.Context, name string) (Resource, error) {
	var groups metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &groups); err != nil {
		return Resource{}, err
	}
	word, group, qualified := strings.Cut(strings.ToLower(name), ".")
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, g := range groups.Groups {
		for _, version := range g.Versions {
			versions = append(versions, schema.GroupVersion{Group: g.Name, Version: version.Version})
		}
	}
	for _, version := range versions {
		if qualified && version.Group != group {
			continue
		}
		served, _ := c.discover(ctx, version) // A broken group must not hide the others.
		for _, entry := range served {
			if !strings.Contains(entry.Name, "/") && (strings.ToLower(entry.Kind) == word || entry.Name == word || slices.Contains(entry.ShortNames, word)) {
				return c.Resolve(ctx, version.WithKind(entry.Kind))
			}
		}
	}
	return Resource{}, fmt.Errorf("the server has no kind %q", name)
}

// EachKind visits every kind that can be listed, in the best version that has it. A group that does not answer is
// passed to visit with its error.
func (c *Client) EachKind(ctx context.Context, visit func(Resource, error) error) error {
	var groups metav1.APIGroupList
	if err := c.getJSON(ctx, "/apis", &groups); err != nil {
		return err
	}
	versions := []schema.GroupVersion{{Version: "v1"}}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			versions = append(versions, schema.GroupVersion{Group: group.Name, Version: version.Version})
		}
	}
	if err := capacity.Note(ctx, int64(noteBytes*len(versions)+groups.Size())); err != nil {
		return err
	}
	seen := map[schema.GroupKind]bool{}
	for _, version := range versions {
		served, err := c.discover(ctx, version)
		if err != nil {
			err = visit(Resource{GroupVersionKind: version.WithKind("")}, err)
		}
		for _, entry := range served {
			kind := version.WithKind(entry.Kind)
			if err == nil {
				err = capacity.Note(ctx, int64(noteBytes+entry.Size()))
			}
			if err == nil && !seen[kind.GroupKind()] && slices.Contains(entry.Verbs, "list") {
				seen[kind.GroupKind()] = true
				err = visit(Resource{GroupVersionKind: kind, Plural: entry.Name, Namespaced: entry.Namespaced}, nil)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func versionPath(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/" + version.Version
	}
	return "/apis/" + version.String()
}
