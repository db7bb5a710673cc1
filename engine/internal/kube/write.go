package kube

import (
	"context"
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

// CreateOnly, as the resourceVersion of an apply, makes it conflict with any object that exists.
const CreateOnly = "1"

// A Patch is one apply or merge patch.
type Patch struct {
	Resource Resource
	Key      Key
	Manager  string
	Body     map[string]any
	// Apply makes it a forced server-side apply instead of a JSON merge patch.
	Apply bool
	// Status sends it to the status subresource.
	Status bool
	// Strict has the server refuse fields that its schema lacks, instead of dropping them.
	Strict bool
	DryRun bool
}

// Patch sends a patch and returns the server's reply whole, with its managedFields.
func (c *Client) Patch(ctx context.Context, patch Patch) (map[string]any, error) {
	body, err := json.Marshal(patch.Body)
	if err != nil {
		return nil, err
	}
	patchType, options := types.MergePatchType, metav1.PatchOptions{FieldManager: patch.Manager}
	if patch.Apply {
		patchType, options.Force = types.ApplyPatchType, new(true)
	}
	if patch.Strict {
		options.FieldValidation = metav1.FieldValidationStrict
	}
	if patch.DryRun {
		options.DryRun = []string{metav1.DryRunAll}
	}
	var subresource []string
	if patch.Status {
		subresource = []string{"status"}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.in(patch.Resource, patch.Key.Namespace).Patch(ctx, patch.Key.Name, patchType, body, options, subresource...)
	if err != nil {
		return nil, c.checkServed(withoutEcho(err), patch.Resource)
	}
	return reply.Object, nil
}

// Create makes a new object.
func (c *Client) Create(ctx context.Context, resource Resource, manager string, content map[string]any) error {
	return c.create(ctx, resource, content, metav1.CreateOptions{FieldManager: manager})
}

// DryCreate says whether Create would succeed.
func (c *Client) DryCreate(ctx context.Context, resource Resource, content map[string]any) error {
	return c.create(ctx, resource, content, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (c *Client) create(ctx context.Context, resource Resource, content map[string]any, options metav1.CreateOptions) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	_, err := c.in(resource, KeyOf(content).Namespace).Create(ctx, &unstructured.Unstructured{Object: content}, options)
	return c.checkServed(err, resource)
}

// DeleteByName deletes as kubectl does, whatever has the name. It is for a test playing a user, never for a run.
func (c *Client) DeleteByName(ctx context.Context, resource Resource, key Key, policy metav1.DeletionPropagation) error {
	return c.in(resource, key.Namespace).Delete(ctx, key.Name, metav1.DeleteOptions{PropagationPolicy: &policy})
}

// Delete deletes exactly this version of this object, and its dependents in the background.
// It returns the object if finalizers or a grace period hold it, and nil if it is gone.
func (c *Client) Delete(ctx context.Context, resource Resource, target *Object) (*Object, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// The dynamic client drops the reply, which alone tells "gone" from "terminating".
	result := c.rest.Delete().AbsPath(versionPath(resource.GroupVersion())).
		NamespaceIfScoped(target.Key.Namespace, resource.Namespaced).Resource(resource.Plural).Name(target.Key.Name).
		Body(&metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: new(types.UID(target.UID)), ResourceVersion: &target.Version},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		}).Do(ctx)
	if err := result.Error(); IsGone(err, resource, target.Key) {
		return nil, nil
	} else if err != nil {
		return nil, c.checkServed(err, resource)
	}
	body, _ := result.Raw()
	var reply unstructured.Unstructured
	if err := reply.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if left := NewObject(reply.Object); left.Terminating() {
		return left, nil
	}
	return nil, nil
}
