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

// A workflow's front is the object through which the command line and flowd talk: its Workflow resource or,
// for a file, its state Secret.

// FrontKey names a workflow's front.
func FrontKey(stateNamespace string, id mark.Workflow, isResource bool) kube.Key {
	if isResource {
		return kube.Workflows.Key(id.Namespace, id.Name)
	}
	return kube.Secrets.Key(stateNamespace, "flowd."+id.LabelValue())
}

// FrontResource is how a front is served.
func FrontResource(front kube.Key) kube.Resource {
	if front.Kind == kube.Secrets.Kind {
		return kube.Secrets
	}
	return kube.Workflows
}

// FindFront returns that of whichever ran last, the file or the resource. The user need not be allowed to read both.
func FindFront(ctx context.Context, client *kube.Client, stateNamespace string, id mark.Workflow) (*kube.Object, error) {
	secret, secretErr := client.Get(ctx, kube.Secrets, FrontKey(stateNamespace, id, false))
	if secret != nil {
		if record, err := RecordOn(secret); err != nil || record.Resource == "" {
			return secret, err
		}
	}
	workflow, err := client.Get(ctx, kube.Workflows, FrontKey(stateNamespace, id, true))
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

// FileFronts returns those of the workflows that have been run from files with this state namespace, and not released.
func FileFronts(ctx context.Context, client *kube.Client, stateNamespace string) (map[mark.Workflow]*kube.Object, error) {
	list, err := client.List(ctx, kube.Secrets, stateNamespace, metav1.ListOptions{FieldSelector: "type=" + SecretType, LabelSelector: "!" + progressLabel})
	if err != nil {
		return nil, err
	}
	fronts := map[mark.Workflow]*kube.Object{}
	for _, secret := range list.Objects {
		if record, err := RecordOn(secret); err == nil && record.Resource == "" && record.Digest != "" {
			fronts[mark.ParseWorkflow(secret.Annotation(workflowAnnotation))] = secret
		}
	}
	return fronts, nil
}
