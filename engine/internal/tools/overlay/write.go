package overlay

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// write calls change on a copy of the entry, and stores the result unless the engine asked for a dry run. The engine's
// preconditions on UID and version are dropped: nobody else writes here, so they always hold.
func (r *request) write(change func(*entry) error, creates bool) (any, error) {
	c := r.cluster
	c.mu.Lock()
	defer c.mu.Unlock()
	if r.original.Method == http.MethodPost {
		r.at.name = nameOf(r.body).name
	}
	held, err := r.entry()
	if err != nil && r.original.Method == http.MethodPost && Internal(r.body) {
		// An event may report a failure, so it must be kept even if the user may not read events.
		held = &entry{}
	} else if err != nil {
		return nil, err
	}
	if held.after == nil && !creates {
		return nil, apierrors.NewNotFound(r.resource, r.at.name)
	}
	if held.after != nil && value.String(r.body, "metadata", "resourceVersion") == kube.CreateOnly {
		return nil, apierrors.NewConflict(r.resource, r.at.name, errors.New("it exists"))
	}
	r.body = withoutMetadata(r.body, "uid", "resourceVersion")
	e := *held
	e.before, e.after = r.served(e.before), r.served(e.after)
	last := e.after
	if err := change(&e); err != nil {
		return nil, err
	}
	if e.after = r.served(e.after); r.original.URL.Query().Has("dryRun") {
		return e.after, nil
	}
	if e.after != nil && last != nil && value.Equal(withoutBookkeeping(e.after), withoutBookkeeping(last)) {
		// A later apply goes by this one, though it has changed no value.
		held.applies = e.applies
		return withMetadata(e.after, "resourceVersion", value.String(last, "metadata", "resourceVersion")), nil
	}
	c.put(r.resource, r.at, &e)
	if e.after == nil {
		e.key, e.replaced, e.applies, e.applied = kube.KeyOf(last), true, nil, nil
		return map[string]any{"apiVersion": "v1", "kind": "Status", "status": "Success"}, nil
	}
	e.key, e.after = kube.KeyOf(e.after), withMetadata(e.after, "resourceVersion", c.nextVersion())
	reply := e.after
	if terminating(last) && !hasFinalizers(e.after) {
		e.after, e.replaced = nil, true
	}
	return reply, nil
}

func hasFinalizers(o map[string]any) bool { return len(kube.NewObject(o).Finalizers()) > 0 }

// Internal reports whether an object is flowd's own state, or an event.
func Internal(o map[string]any) bool {
	kind := kube.KindOf(o)
	return kind == kube.Events.GroupVersionKind && strings.HasPrefix(value.String(o, "reportingComponent"), kube.ManagerPrefix) ||
		kind == kube.Secrets.GroupVersionKind && o["type"] == statesecret.SecretType
}

// dryRun asks the live server what a write would make of the object. The reply is nil where it cannot tell.
func (r *request) dryRun(e *entry, body map[string]any) (map[string]any, error) {
	c := r.cluster
	if !c.live || e.replaced || Internal(r.body) || Internal(e.after) {
		return nil, nil
	}
	reply, err := r.forward(r.original.Method, *r.original.URL, body)
	dependsOnCRD := err != nil && (apierrors.IsNotFound(err) || apierrors.IsInvalid(err) || kube.IsSchemaError(err))
	if err != nil && c.lacksWhatIsCreated(err) || dependsOnCRD && c.redefined(r.resource) {
		return nil, nil
	}
	return reply, err
}

// lacksWhatIsCreated reports whether the server refused a write because something, such as a namespace, exists only in
// the overlay.
func (c *Cluster) lacksWhatIsCreated(refusal error) bool {
	for _, entries := range c.entries {
		for at, e := range entries {
			if e.before == nil && e.after != nil && strings.Contains(refusal.Error(), strconv.Quote(at.name)+" not found") {
				return true
			}
		}
	}
	return false
}

func (r *request) create(e *entry) error {
	// The server validates before it finds the name taken, and the engine relies on that.
	reply, err := r.dryRun(e, r.body)
	switch {
	case err != nil:
	case e.after != nil:
		err = apierrors.NewAlreadyExists(r.resource, r.at.name)
	case reply != nil:
		e.after = reply
	default:
		e.after, err = r.admit(nil, r.body)
	}
	return err
}

func (r *request) patch(e *entry) error {
	patched := compare.Patched(e.after, r.body)
	var sent, reply map[string]any
	var err error
	if e.before != nil {
		// The server still has the object as it was before, so it is sent the earlier changes too, except for a delete.
		sent = withoutMetadata(compare.Difference(withoutBookkeeping(e.before), withoutBookkeeping(patched)), "deletionTimestamp")
		maps.DeleteFunc(sent, func(field string, _ any) bool {
			return field == "status" && r.body["status"] == nil || field != "status" && r.subresource == "status"
		})
		reply, err = r.dryRun(e, sent)
	}
	switch {
	case err != nil:
	case reply == nil:
		e.after, err = r.admit(e.after, patched)
	default:
		amended := compare.Difference(compare.Patched(e.before, sent), reply)
		e.after = compare.Patched(patched, withoutMetadata(amended, "managedFields", "resourceVersion"))
	}
	return err
}

func (r *request) delete(e *entry) (err error) {
	if e.before != nil {
		_, err = r.dryRun(e, nil)
	}
	if !hasFinalizers(e.after) {
		e.after = nil
	} else if !terminating(e.after) {
		e.after = withMetadata(e.after, "deletionTimestamp", r.cluster.now.Format(time.RFC3339))
	}
	return err
}

func (r *request) scale(e *entry) (err error) {
	if e.before != nil {
		if _, err := r.dryRun(e, r.body); err != nil {
			return err
		}
	}
	patch := value.At(r.body, "spec", "replicas")
	for _, field := range slices.Backward(r.replicasPath()) {
		patch = map[string]any{field: patch}
	}
	e.after, err = r.admit(e.after, compare.Patched(e.after, value.Map(patch)))
	return err
}

// admit checks and completes a write as a server would, where no server has seen it. last is nil for a new object.
func (r *request) admit(last, next map[string]any) (map[string]any, error) {
	next, found := structural.Conform(next, r.cluster.schemaOf(r.resource, r.groupVersion.Version))
	if problems := append(unknownFields(found), found.Mistyped...); len(problems) > 0 {
		return nil, apierrors.NewBadRequest(strings.Join(problems, ", "))
	}
	if labels, given := value.Field(next, "metadata", "labels"); given && value.Equal(labels, map[string]any{}) {
		next = withoutMetadata(next, "labels")
	}
	if last == nil {
		return r.cluster.withServerDefaults(next), nil
	}
	changed := compare.Difference(last, next)
	delete(changed, "metadata")
	delete(changed, "status")
	if generation, ok := last["metadata"].(map[string]any)["generation"].(int64); ok && len(changed) > 0 {
		next = withMetadata(next, "generation", generation+1)
	}
	return next, nil
}

// withServerDefaults fills in what a server gives a new object, where it is missing. Of the built-in kinds' defaults
// there are only those that the engine or a selector depends on.
func (c *Cluster) withServerDefaults(o map[string]any) map[string]any {
	key := kube.KeyOf(o)
	uid := sha256.Sum256(fmt.Append(nil, c.salt, key.Group, key))
	if last := c.entries[groupResource(c.guess(kube.KindOf(o)))][nameOf(o)]; last != nil && last.replaced {
		uid = sha256.Sum256(fmt.Append(uid[:], c.version))
	}
	defaults := map[string]any{"metadata": map[string]any{
		"uid":               fmt.Sprintf("%x-%x-%x-%x-%x", uid[:4], uid[4:6], uid[6:8], uid[8:10], uid[10:16]),
		"creationTimestamp": c.now.Format(time.RFC3339), "generation": int64(1),
	}}
	resource, isBuiltIn := kinds.Guess(key.GroupKind())
	switch kind := key.GroupKind(); {
	case kind == kube.Namespaces.GroupKind():
		defaults = withMetadata(defaults, "labels", map[string]any{"kubernetes.io/metadata.name": key.Name})
		defaults["status"] = map[string]any{"phase": "Active"}
	case kind == kube.Secrets.GroupKind():
		defaults["type"], o = "Opaque", withStringDataFolded(o)
	case isBuiltIn && resource.HasScale:
		defaults["spec"] = map[string]any{"replicas": int64(1)}
	}
	return established(compare.Patched(defaults, compare.Patched(nil, o)))
}

func withStringDataFolded(secret map[string]any) map[string]any {
	plain, _ := secret["stringData"].(map[string]any)
	patch := map[string]any{"stringData": nil}
	if data := map[string]any{}; len(plain) > 0 {
		for name, v := range plain {
			text, _ := value.Text(v)
			data[name] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		patch["data"] = data
	}
	return compare.Patched(secret, patch)
}

// established gives a new CRD the status that it would have a moment later.
func established(o map[string]any) map[string]any {
	if value.At(o, "status", "conditions") != nil || kube.KindOf(o) != kube.CRDs.GroupVersionKind {
		return o
	}
	return compare.Patched(o, map[string]any{"status": map[string]any{"conditions": []any{
		map[string]any{"type": "NamesAccepted", "status": "True"}, map[string]any{"type": "Established", "status": "True"},
	}}})
}

// unknownFields are named in the server's words, which the engine reads.
func unknownFields(found structural.Misfits) (messages []string) {
	for _, path := range found.Unknown {
		messages = append(messages, fmt.Sprintf("unknown field %q", path))
	}
	return messages
}
