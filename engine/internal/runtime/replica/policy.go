package replica

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
)

// policyPause is the time between looks for a policy that is missing.
const policyPause = 10 * time.Second

var (
	admission   = schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	policyParts = []kube.Resource{
		{GroupVersionKind: admission.WithKind("ValidatingAdmissionPolicy"), Plural: "validatingadmissionpolicies"},
		{GroupVersionKind: admission.WithKind("ValidatingAdmissionPolicyBinding"), Plural: "validatingadmissionpolicybindings"},
	}
	errNoPolicy = errors.New("flowd takes up no Workflow without the admission policy " + workflowcrd.PolicyName +
		", as its author could act as any ServiceAccount of the namespace")
)

// A policyCheck finds out whether the server checks the authors of Workflows. It is safe for concurrent use.
type policyCheck struct {
	mu sync.Mutex
	// began is when the last look began, and err is its result.
	began time.Time
	err   error
}

// now gives the result of a look that began after the call. Those who call together, as at a start, share one.
func (c *policyCheck) now(ctx context.Context, client *kube.Client) error {
	called := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.began.After(called) {
		c.began = time.Now()
		c.err = findPolicy(ctx, client)
	}
	return c.err
}

func findPolicy(ctx context.Context, client *kube.Client) error {
	for _, part := range policyParts {
		switch found, err := client.Get(ctx, part, part.Key("", workflowcrd.PolicyName)); {
		case err != nil:
			return fmt.Errorf("%w; look for its %s: %w", errNoPolicy, part.Kind, err)
		case found == nil:
			return fmt.Errorf("%w; its %s is missing. Review the Workflows that were written without it, and then run: "+
				"flowd schema --crd | kubectl apply --server-side -f -", errNoPolicy, part.Kind)
		}
	}
	return nil
}
