package statesecret

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A workflow's status object is its Workflow resource or, for a file, its state Secret. flowd writes the workflow's
// status there, and the command line leaves approvals and requests there.

// AnnotationsPart is what a watch of Workflows omits if their approvals and requests are large.
const AnnotationsPart = "annotations"

func StatusObjectKey(stateNamespace string, id mark.Workflow, isResource bool) kube.Key {
	if isResource {
		return kube.Workflows.Key(id.Namespace, id.Name)
	}
	return kube.Secrets.Key(stateNamespace, "flowd."+id.LabelValue())
}

func StatusObjectResource(statusObject kube.Key) kube.Resource {
	if statusObject.Kind == kube.Secrets.Kind {
		return kube.Secrets
	}
	return kube.Workflows
}

// FindStatusObject returns the status object of whichever ran last, the file or the resource. The user need not be
// allowed to read both.
func FindStatusObject(ctx context.Context, client *kube.Client, stateNamespace string, id mark.Workflow) (*kube.Object, error) {
	secret, secretErr := client.Get(ctx, kube.Secrets, StatusObjectKey(stateNamespace, id, false))
	if secret != nil {
		if record, err := RecordOn(secret); err != nil || record.Resource == "" {
			return secret, err
		}
	}
	workflow, err := client.Get(ctx, kube.Workflows, StatusObjectKey(stateNamespace, id, true))
	switch {
	case workflow != nil:
		return workflow, nil
	case kube.IsNotServed(err) || apierrors.IsForbidden(err) && secretErr == nil:
		err = nil
	case err == nil && apierrors.IsForbidden(secretErr):
		secretErr = nil
	}
	return nil, cmp.Or(err, secretErr, fmt.Errorf("workflow %s has no state in namespace %s, so it has not run there, and is no Workflow resource", id, stateNamespace))
}

// workflowStates selects the state Secrets, without the subjects' progress, the parts of specs and the inboxes.
var workflowStates = metav1.ListOptions{FieldSelector: "type=" + SecretType, LabelSelector: "!" + progressLabel + ",!" + specLabel + ",!" + InboxLabel}

// Found is the state Secret of a workflow.
type Found struct {
	Key        kube.Key
	Workflow   mark.Workflow
	IsResource bool
}

// Survey returns the state in a namespace, or with "" in all. It leaves out that of a workflow which has been released,
// unless progress is kept.
func Survey(ctx context.Context, client *kube.Client, namespace string) (found []Found, _ error) {
	list, err := client.List(ctx, kube.Secrets, namespace, workflowStates)
	for _, secret := range list.Objects {
		if record, err := RecordOn(secret); err != nil || record.Digest != "" || record.Progress {
			found = append(found, Found{secret.Key, mark.ParseWorkflow(secret.Annotation(workflowAnnotation)), record.Resource != ""})
		}
	}
	return found, err
}

// FileStatusObjects returns the state Secrets of the workflows that have been run from files, and not released since.
func FileStatusObjects(ctx context.Context, client *kube.Client, stateNamespace string) (map[mark.Workflow]*kube.Object, error) {
	list, err := client.List(ctx, kube.Secrets, stateNamespace, workflowStates)
	if err != nil {
		return nil, err
	}
	statusObjects := map[mark.Workflow]*kube.Object{}
	for _, secret := range list.Objects {
		if record, err := RecordOn(secret); err == nil && record.Resource == "" && record.Digest != "" {
			statusObjects[mark.ParseWorkflow(secret.Annotation(workflowAnnotation))] = secret
		}
	}
	return statusObjects, nil
}

// requestPrefix starts the annotations on a status object through which `flowd trigger` asks and flowd answers.
const requestPrefix = "trigger.flowd.dev/"

// A Request asks for ticks now.
type Request struct {
	// Subject is NAME or NAMESPACE/NAME, or empty for all.
	Subject string `json:"subject,omitempty"`
	progress.Choice
	// Fired holds each shard's answer, by its index: how many timers and onces took the request.
	Fired  map[int]int `json:"fired,omitempty"`
	Shards int         `json:"shards,omitempty"`
}

// Requests are by name.
type Requests map[string]Request

// Answer adds up the answers, and reports whether every shard has given one.
func (r Request) Answer() (fired int, complete bool) {
	return lo.Sum(lo.Values(r.Fired)), len(r.Fired) >= max(r.Shards, 1)
}

func (r Request) Means(subject kube.Key) bool {
	return r.Subject == "" || r.Subject == subject.Name || r.Subject == subject.Namespace+"/"+subject.Name
}

// RequestsOn returns the requests on a status object, by name. The object may be nil.
func RequestsOn(statusObject *kube.Object) Requests {
	if statusObject == nil {
		return nil
	}
	requests := Requests{}
	for key, text := range value.Map(statusObject.Content(), "metadata", "annotations") {
		var request Request
		if name, ok := strings.CutPrefix(key, requestPrefix); ok && json.Unmarshal([]byte(value.String(text)), &request) == nil {
			requests[name] = request
		}
	}
	return requests
}

// RequestPatch sets a request on a status object, or with nil removes it. The status object's version is optional.
func RequestPatch(statusObject kube.Key, version, name string, request *Request) kube.Patch {
	var text any
	if request != nil {
		encoded, _ := json.Marshal(request) // Plain fields always marshal.
		text = string(encoded)
	}
	metadata := map[string]any{"annotations": map[string]any{requestPrefix + name: text}}
	if version != "" {
		metadata["resourceVersion"] = version
	}
	return kube.Patch{Resource: StatusObjectResource(statusObject), Key: statusObject, Manager: kube.ManagerPrefix + "trigger", Body: map[string]any{"metadata": metadata}}
}
