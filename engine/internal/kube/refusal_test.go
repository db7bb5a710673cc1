package kube

import (
	"errors"
	"fmt"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

func TestRefusalOf(t *testing.T) {
	const (
		webhook = `admission webhook "vtargetgroupbinding.elbv2.k8s.aws" denied the request`
		policy  = `configmaps "immutable" is forbidden: ValidatingAdmissionPolicy 'immutable' with binding 'immutable' denied request: `
	)
	reply := func(code int32, message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: message}}
	}
	invalid := func(path, text string) error {
		return apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "a", field.ErrorList{field.Invalid(field.NewPath(path), text, "field is immutable")})
	}
	for _, c := range []struct {
		err  error
		want Refusal
	}{
		{invalid("spec.template", "x"), Invalid},
		{fmt.Errorf("wrapped: %w", invalid("spec.template", webhook)), Invalid},
		{reply(403, webhook+": TargetGroupBinding update may not change these fields: spec.targetGroupARN"), Denied},
		{reply(400, webhook+" without explanation"), Denied},
		{reply(403, `admission webhook "deny-immutable-field-updates.cnrm.cloud.google.com" denied the request: cannot make changes to immutable field(s): [spec.resourceID]`), DeniedAsImmutable},
		{reply(422, webhook+":\nImmutable: spec.size"), DeniedAsImmutable},
		{reply(403, policy+"there is a freeze"), Denied},
		{reply(422, policy+"the zone is immutable"), DeniedAsImmutable},

		{nil, Unrelated},
		{errors.New(webhook), Unrelated},
		{invalid("metadata.uid", "x"), Unrelated},
		{reply(409, webhook+": immutable"), Unrelated},
		{reply(429, webhook+": immutable"), Unrelated},
		{reply(500, webhook+": immutable"), Unrelated},
		{reply(500, `Internal error occurred: failed calling webhook "immutable.example.com": failed to call webhook: EOF`), Unrelated},
		{reply(400, `admission webhook "a.example.com" does not support dry run`), Unrelated},
		{reply(422, policy+"expression 'object.data.immutable == 1' resulted in error: no such key: immutable"), Unrelated},
		{reply(422, policy+"failed to configure binding: no params found for policy binding with `Deny` parameterNotFoundAction"), Unrelated},
		{reply(422, `configmaps "a" is forbidden: policy 'mutate' with binding 'mutate' denied request: no such key`), Unrelated},
		{reply(403, `configmaps "a" is forbidden: User "u" cannot patch resource "configmaps" in API group "" in the namespace "shop"`), Unrelated},
		{reply(403, `persistentvolumeclaims "a" is forbidden: exceeded quota: disk, requested: requests.storage=4Gi`), Unrelated},
		{reply(403, `configmaps "a" is forbidden: unable to create new content in namespace shop because it is being terminated`), Unrelated},
		{reply(403, `persistentvolumeclaims "a" is forbidden: only dynamically provisioned pvc can be resized and the storageclass that provisions the pvc must support resize`), Unrelated},
	} {
		if got := RefusalOf(c.err); got != c.want {
			t.Errorf("%v: got %d, want %d", c.err, got, c.want)
		}
	}
}
