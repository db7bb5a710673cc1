package testscripts

import (
	"context"
	"errors"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// addRights adds the commands that show a set of rights to be enough:
//
//	grant FILE           applies roles and bindings, among other objects, and waits until they hold
//	expect-no-refusals   checks that the server has refused no request for lack of a right, since the first grant
func addRights(params *testscript.Params) {
	apply := params.Cmds["apply"]
	params.Cmds["grant"] = func(ts *testscript.TestScript, _ bool, args []string) {
		// The server's count includes the scripts that had it before.
		if ts.Getenv("EARLIER_REFUSALS") == "" {
			ts.Setenv("EARLIER_REFUSALS", strconv.Itoa(refusals(ts)))
		}
		apply(ts, false, args)
		awaitRights(ts, ts.ReadFile(args[0]))
	}
	params.Cmds["expect-no-refusals"] = func(ts *testscript.TestScript, negated bool, _ []string) {
		earlier, err := strconv.Atoi(ts.Getenv("EARLIER_REFUSALS"))
		ts.Check(err)
		if count := refusals(ts) - earlier; count > 0 != negated {
			ts.Fatalf("the server has refused %d requests", count)
		}
	}
}

func adminConfig(ts *testscript.TestScript) *rest.Config {
	config, err := clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG"))
	ts.Check(err)
	config.QPS = -1
	return config
}

var authorizations = regexp.MustCompile(`(?m)^authorization_attempts_total\{result="([^"]+)"\} (\d+)$`)

// refusals asks the server, which also counts those that flowd gets over without a word, such as of a watch or an
// event.
func refusals(ts *testscript.TestScript) (count int) {
	config := adminConfig(ts)
	client, err := rest.HTTPClientFor(config)
	ts.Check(err)
	request, err := http.NewRequestWithContext(context.Background(), http.MethodGet, config.Host+"/metrics", nil)
	ts.Check(err)
	reply, err := client.Do(request)
	ts.Check(err)
	defer reply.Body.Close()
	metrics, err := io.ReadAll(reply.Body)
	ts.Check(err)
	results := authorizations.FindAllStringSubmatch(string(metrics), -1)
	if len(results) == 0 {
		ts.Fatalf("the server does not count authorizations")
	}
	for _, result := range results {
		if n, _ := strconv.Atoi(result[2]); result[1] != "allowed" {
			count += n
		}
	}
	return count
}

// awaitRights tries one verb of each rule, as the server learns of roles and bindings a moment after it has stored
// them.
func awaitRights(ts *testscript.TestScript, manifests string) {
	client, err := dynamic.NewForConfig(adminConfig(ts))
	ts.Check(err)
	reviews := client.Resource(schema.GroupVersionResource{Group: "authorization.k8s.io", Version: "v1", Resource: "subjectaccessreviews"})
	var rules []rbacv1.PolicyRule
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var o struct {
			Metadata metav1.ObjectMeta
			Rules    []rbacv1.PolicyRule
			Subjects []rbacv1.Subject
		}
		err := decoder.Decode(&o)
		if errors.Is(err, io.EOF) {
			return
		}
		ts.Check(err)
		// Each binding follows its role.
		if o.Subjects == nil {
			rules = o.Rules
			continue
		}
		for _, rule := range slices.DeleteFunc(rules, func(r rbacv1.PolicyRule) bool { return r.Resources == nil }) {
			review := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": map[string]any{
				"user": "system:serviceaccount:" + o.Subjects[0].Namespace + ":" + o.Subjects[0].Name,
				"resourceAttributes": map[string]any{
					"namespace": o.Metadata.Namespace, "group": rule.APIGroups[0], "resource": rule.Resources[0],
					"name": append(rule.ResourceNames, "")[0], "verb": rule.Verbs[0],
				},
			}}}
			ts.Check(wait.PollUntilContextTimeout(context.Background(), 5*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
				answer, err := reviews.Create(ctx, review, metav1.CreateOptions{})
				if err != nil {
					return false, err
				}
				allowed, _, err := unstructured.NestedBool(answer.Object, "status", "allowed")
				return allowed, err
			}))
		}
	}
}
