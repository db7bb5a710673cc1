package script

import (
	"context"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/testkit/crash"
)

// endState lists the objects of each kind that flowd tried to write, other than events, for a crash.Record.
func (p *trackedCluster) endState(ctx context.Context) (objects [][]string, err error) {
	for _, name := range slices.Sorted(maps.Keys(p.written)) {
		if p.written[name].GroupKind() == kube.Events.GroupKind() {
			continue
		}
		list, err := p.client.List(ctx, p.written[name], "", metav1.ListOptions{})
		if apierrors.IsNotFound(err) {
			continue // Its CRD is gone.
		} else if err != nil {
			return nil, err
		}
		for _, o := range list.Objects {
			doomed, err := p.doomed(ctx, o, map[string]bool{})
			if err != nil {
				return nil, err
			}
			// Each API server has a Lease of its own.
			if !doomed && (o.Key.Namespace != metav1.NamespaceSystem || o.Key.Kind != "Lease") {
				objects = append(objects, append([]string{o.Key.String() + p.suffix}, fieldLines(o)...))
			}
		}
	}
	return objects, nil
}

// doomed reports whether Kubernetes is about to remove an object, which it does at its own pace.
func (p *trackedCluster) doomed(ctx context.Context, o *kube.Object, visiting map[string]bool) (bool, error) {
	held := slices.ContainsFunc(o.Finalizers(), func(name string) bool {
		return strings.Contains(name, "/") && !strings.HasPrefix(name, "kubernetes.io/")
	})
	// Another controller's finalizer keeps an object, and so does a cycle of owners.
	if held || visiting[o.UID] {
		return false, nil
	}
	if o.Terminating() {
		return true, nil
	}
	visiting[o.UID] = true
	defer delete(visiting, o.UID)
	if o.Key.Namespace != "" {
		namespace, err := p.client.Get(ctx, kube.Namespaces, kube.Namespaces.Key("", o.Key.Namespace))
		if err != nil || namespace == nil || namespace.Terminating() {
			return true, err
		}
	}
	for _, reference := range o.OwnerReferences() {
		resource, err := p.client.Resolve(ctx, kube.KindOf(reference.(map[string]any)))
		if err != nil {
			return false, nil // Nor can the garbage collector tell.
		}
		owner, err := p.client.Get(ctx, resource, resource.Key(o.Key.Namespace, value.String(reference, "name")))
		gone := owner == nil || owner.UID != value.String(reference, "uid")
		if err == nil && !gone {
			gone, err = p.doomed(ctx, owner, visiting)
		}
		if err != nil || !gone {
			return false, err
		}
	}
	return len(o.OwnerReferences()) > 0, nil
}

// fieldLines gives a line for each field, except those that depend on the object's history. It modifies the object.
func fieldLines(o *kube.Object) (lines []string) {
	content := o.Content()
	// These are the state Secrets, and those in which a step keeps records of its own.
	if o.Key.GroupKind() == kube.Secrets.GroupKind() && strings.HasPrefix(value.String(content, "type"), "flowd.dev/") {
		return nil
	}
	metadata := content["metadata"].(map[string]any)
	generation := metadata["generation"]
	if m, marked := mark.Of(o); marked {
		m.Hash, m.Order, m.Basis, m.Unseen = "", [2]int{}, mark.Basis{}, false
		annotations := value.Map(metadata, "annotations")
		delete(annotations, mark.BasisAnnotation)
		annotations[mark.Annotation] = m.String()
	}
	delete(metadata, "generation")
	delete(metadata, "resourceVersion")
	if o.Key.GroupKind() == kube.Secrets.GroupKind() {
		data := value.Map(content, "data")
		for key := range data {
			if text, _ := base64.StdEncoding.DecodeString(value.String(data, key)); utf8.Valid(text) {
				data[key] = string(text)
			} else {
				data[key] = fmt.Sprintf("%x", text)
			}
		}
	}
	var walk func(path string, v any)
	walk = func(path string, v any) {
		fields, items := value.Map(v), value.List(v)
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			walk(path+"."+key, fields[key])
		}
		for i, item := range items {
			place := fmt.Sprint(i)
			// The order of these means nothing.
			if strings.HasSuffix(path, ".conditions") || path == ".metadata.finalizers" {
				place = value.String(item, "type")
			}
			walk(path+"["+place+"]", item)
		}
		if len(fields)+len(items) > 0 {
			return
		}
		if strings.HasSuffix(path, ".observedGeneration") {
			v = map[bool]string{true: "the present one", false: "another"}[v == generation]
		}
		for line := range strings.SplitSeq(crash.WithoutKeys(fmt.Sprint(v)), "\n") {
			lines = append(lines, path[1:]+": "+line)
		}
	}
	walk("", content)
	return lines
}
