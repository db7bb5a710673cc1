package statesecret

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A workflow's status object is its Workflow resource or, for a file, its state Secret. flowd writes the workflow's
// status there, and the command line leaves approvals and requests there.

// StatusObjectKey names a workflow's status object.
func StatusObjectKey(stateNamespace string, id mark.Workflow, isResource bool) kube.Key {
	if isResource {
		return kube.Workflows.Key(id.Namespace, id.Name)
	}
	return kube.Secrets.Key(stateNamespace, "flowd."+id.LabelValue())
}

// StatusObjectResource is how a status object is served.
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

// FileStatusObjects returns the state Secrets of the workflows that have been run from files, and not released since.
func FileStatusObjects(ctx context.Context, client *kube.Client, stateNamespace string) (map[mark.Workflow]*kube.Object, error) {
	list, err := client.List(ctx, kube.Secrets, stateNamespace, metav1.ListOptions{FieldSelector: "type=" + SecretType, LabelSelector: "!" + progressLabel})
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
