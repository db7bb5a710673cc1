package kube

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// CreateOnly, as the resourceVersion of an apply, makes it conflict with any object that exists.
const CreateOnly = "1"

// A Patch is one apply or merge patch.
type Patch struct {
	Resource Resource
	Key      Key
	Manager  string
	Body     map[string]any
	// Apply makes it a server-side apply instead of a JSON merge patch. It is forced, unless Yield is set: then it
	// conflicts with any other manager whose field it would change.
	Apply, Yield bool
	// Status sends it to the status subresource.
	Status bool
	// Strict has the server refuse fields that its schema lacks, instead of dropping them.
	Strict bool
	DryRun bool
}

func (c *Client) Patch(ctx context.Context, patch Patch) (*Object, error) {
	reply, err := c.sendPatch(ctx, patch)
	if err != nil {
		return nil, err
	}
	return parseObject(reply)
}

// PatchWhole is like Patch, but its result keeps everyone's managedFields.
func (c *Client) PatchWhole(ctx context.Context, patch Patch) (content map[string]any, err error) {
	reply, err := c.sendPatch(ctx, patch)
	if err == nil {
		err = utiljson.Unmarshal(reply, &content)
	}
	return content, err
}

func (c *Client) sendPatch(ctx context.Context, patch Patch) ([]byte, error) {
	body, err := json.Marshal(patch.Body)
	if err != nil {
		return nil, err
	}
	request := c.rest.Patch(types.MergePatchType)
	if patch.Apply {
		request = c.rest.Patch(types.ApplyPatchType).Param("force", strconv.FormatBool(!patch.Yield))
	}
	at(request, patch.Resource, patch.Key.Namespace).Name(patch.Key.Name).Body(body)
	if patch.Manager != "" {
		request.Param("fieldManager", patch.Manager)
	}
	if patch.Strict {
		request.Param("fieldValidation", metav1.FieldValidationStrict)
	}
	if patch.DryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	if patch.Status {
		request.SubResource("status")
	}
	reply, err := send(ctx, request)
	return reply, c.checkServed(withoutQuotedPatch(err), patch.Resource)
}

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
	// Only the reply tells "gone" from "terminating".
	reply, err := send(ctx, at(c.rest.Delete(), resource, target.Key.Namespace).Name(target.Key.Name).Body(&metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: new(types.UID(target.UID)), ResourceVersion: &target.Version},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	}))
	if IsGone(err, resource, target.Key) {
		return nil, nil
	} else if err != nil {
		return nil, c.checkServed(err, resource)
	}
	left, err := parseObject(reply)
	if err != nil || !left.Terminating() {
		return nil, err
	}
	return left, nil
}

// Scale reads an object's scale subresource.
func (c *Client) Scale(ctx context.Context, resource Resource, key Key) (map[string]any, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	scale, err := c.in(resource, key.Namespace).Get(ctx, key.Name, metav1.GetOptions{}, "scale")
	if err != nil {
		return nil, c.checkServed(err, resource)
	}
	return scale.Object, nil
}

// SetScale writes the scale subresource. It fails with a conflict if another object has taken the name, or if a
// version is given and the object has another.
func (c *Client) SetScale(ctx context.Context, resource Resource, target *Object, version, manager string, replicas int64) error {
	metadata := metav1.Preconditions{UID: new(types.UID(target.UID)), ResourceVersion: lo.EmptyableToPtr(version)}
	// Plain values always marshal.
	patch, _ := json.Marshal(map[string]any{"metadata": metadata, "spec": map[string]any{"replicas": replicas}})
	request := at(c.rest.Patch(types.MergePatchType), resource, target.Key.Namespace).Name(target.Key.Name)
	_, err := send(ctx, request.SubResource("scale").Param("fieldManager", manager).Body(patch))
	return c.checkServed(err, resource)
}
