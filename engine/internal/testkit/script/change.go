package script

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// manager is the field manager of the script's own writes.
const manager = "script"

// changes has the commands that write objects.
type changes struct{ objects }

func (c changes) apply() error { return c.applyAll(c.readObjects(c.args)) }

func (c changes) applyAll(objects []map[string]any) error {
	for _, content := range objects {
		m, err := c.targetOf(content)
		if err == nil {
			err = c.applyOne(m)
		}
		if err != nil {
			return fmt.Errorf("apply %s: %w", kube.KeyOf(content), err)
		}
	}
	return nil
}

func (c changes) applyOne(m target) error {
	// What kubectl get printed may be applied again.
	metadata := m.content["metadata"].(map[string]any)
	for _, field := range []string{"uid", "resourceVersion", "managedFields"} {
		delete(metadata, field)
	}
	if m.resource == kube.CRDs {
		delete(m.content, "status")
	}
	err := c.send(m, true)
	if kube.IsNamespaceUnusable(err) {
		namespace := map[string]any{"apiVersion": "v1", "kind": "Namespace", "metadata": map[string]any{"name": m.key.Namespace}}
		if c.client.Create(c.ctx, kube.Namespaces, manager, namespace) == nil {
			err = c.send(m, true)
		}
	}
	if err != nil || m.resource != kube.CRDs {
		return err
	}
	return c.awaitServed(m)
}

func (c changes) awaitServed(crd target) error {
	if c.negated {
		return c.served(crd)
	}
	return c.waiter.poll(c.ctx, func() error { return c.served(crd) })
}

// send writes the status in a second request, if the kind has it as a subresource.
func (c changes) send(m target, apply bool) error {
	patch := kube.Patch{Resource: m.resource, Key: m.key, Manager: manager, Body: maps.Clone(m.content), Apply: apply, Strict: true}
	_, hasStatus := m.content["status"]
	apart := hasStatus && m.resource.HasStatus
	if apart {
		delete(patch.Body, "status")
	}
	if len(patch.Body) > 0 {
		if _, err := c.client.Patch(c.ctx, patch); err != nil {
			return err
		}
	}
	if !apart {
		return nil
	}
	patch.Status, patch.Body = true, map[string]any{"status": m.content["status"]}
	if apply {
		patch.Body["apiVersion"], patch.Body["kind"] = m.content["apiVersion"], m.content["kind"]
		patch.Body["metadata"] = map[string]any{"name": m.key.Name}
	}
	_, err := c.client.Patch(c.ctx, patch)
	return err
}

func (c changes) served(crd target) error {
	live, err := c.live(crd)
	if err != nil {
		return err
	}
	if ok, why := readiness.Of(live.Content()); !ok {
		return errors.New(why)
	}
	defined := kinds.ReadCRD(live.Content())
	for _, version := range defined.Versions {
		if served, err := c.client.Serves(c.ctx, defined.WithVersion(version.Name)); err != nil {
			return err
		} else if served != version.Served {
			return fmt.Errorf("the server has yet to take up the change to version %s of %s", version.Name, defined.Kind)
		}
	}
	clear(c.kinds)
	return nil
}

func (c changes) patch() error {
	targets, err := c.targetsWithContent()
	for _, m := range targets {
		if m.content == nil {
			return errUsage
		}
		err := c.send(m, false)
		if err == nil && m.resource == kube.CRDs && value.At(m.content, "spec", "versions") != nil {
			err = c.awaitServed(m)
		}
		if err != nil {
			return fmt.Errorf("patch %s: %w", m.key, err)
		}
	}
	return err
}

func (c changes) delete() error {
	args, policy := c.args, metav1.DeletePropagationBackground
	if strings.HasPrefix(args[0], "-") {
		policy = map[string]metav1.DeletionPropagation{
			"--cascade=orphan": metav1.DeletePropagationOrphan, "--cascade=foreground": metav1.DeletePropagationForeground,
		}[args[0]]
		args = args[1:]
	}
	if len(args) == 0 || policy == "" {
		return errUsage
	}
	if err := c.teachCollector(); err != nil {
		return err
	}
	for _, m := range c.targets(args) {
		if err := c.client.DeleteByName(c.ctx, m.resource, m.key, policy); err != nil {
			return fmt.Errorf("delete %s: %w", m.key, err)
		}
	}
	return nil
}

// teachCollector restarts the garbage collector if there are new CRDs, which it would take 30 seconds to notice.
func (c changes) teachCollector() error {
	crds, err := c.client.List(c.ctx, kube.CRDs, "", metav1.ListOptions{})
	if err != nil {
		return err
	}
	var known string
	for _, crd := range crds.Objects {
		known += crd.UID
	}
	if known == c.collectorKnows {
		return nil
	}
	c.collectorKnows = known
	return c.sandbox.RestartControllers()
}
