package testscripts

import (
	"cmp"
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
)

// restoredFirst are the kinds that Velero restores before the others, which it takes in alphabetical order.
var restoredFirst = []string{"CustomResourceDefinition", "Namespace", "PersistentVolume", "PersistentVolumeClaim", "ServiceAccount", "Secret", "ConfigMap"}

type savedObject struct{ *unstructured.Unstructured }

func (o savedObject) String() string {
	var subject struct{ Namespace, Name string }
	if json.Unmarshal([]byte(o.GetAnnotations()["flowd.dev/subject"]), &subject) == nil {
		return "progress of " + subject.Namespace + "/" + subject.Name
	}
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

func (o savedObject) rank() int {
	if at := slices.Index(restoredFirst, o.GetKind()); at >= 0 {
		return at
	}
	return len(restoredFirst)
}

type backupKey struct{}

// addBackups adds two commands that do as Velero does:
//
//	backup KUBECONFIG  saves all of a cluster's objects
//	restore REGEXP     creates in the script's cluster those that it lacks, if "KIND NAMESPACE/NAME" matches
//
// The Secret with a subject's progress is called "progress of NAMESPACE/NAME". flowd comes to rest after each object,
// as in the slowest of restores.
func addBackups(params *testscript.Params) {
	setUp, expectLog := params.Setup, params.Cmds["expect-log"]
	params.Setup = func(env *testscript.Env) error {
		env.Values[backupKey{}] = &[]savedObject{}
		return setUp(env)
	}
	params.Cmds["backup"] = func(ts *testscript.TestScript, _ bool, args []string) {
		*ts.Value(backupKey{}).(*[]savedObject) = saveCluster(ts, args[0])
	}
	params.Cmds["restore"] = func(ts *testscript.TestScript, _ bool, args []string) {
		config, err := clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG"))
		ts.Check(err)
		config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
		client, err := dynamic.NewForConfig(config)
		ts.Check(err)
		wanted, restored := regexp.MustCompile(args[0]), 0
		for _, o := range *ts.Value(backupKey{}).(*[]savedObject) {
			if !wanted.MatchString(o.String()) {
				continue
			}
			if err := o.restore(client); !apierrors.IsAlreadyExists(err) {
				ts.Check(err)
				ts.Logf("restored %s", o)
				restored++
				expectLog(ts, false, []string{""}) // This matches any log, once flowd has come to rest.
			}
		}
		if restored == 0 {
			ts.Fatalf("nothing was restored")
		}
	}
}

func saveCluster(ts *testscript.TestScript, kubeconfig string) (saved []savedObject) {
	ts.Check(ts.Exec("kubectl", "--kubeconfig", kubeconfig, "api-resources", "--verbs", "list,create,delete", "-o", "name"))
	// Events are never restored, and each cluster's API server has a Service of its own.
	resources := slices.DeleteFunc(strings.Fields(ts.ReadFile("stdout")), func(name string) bool { return strings.HasPrefix(name, "events") || name == "services" })
	ts.Check(ts.Exec("sh", "-c", `kubectl --kubeconfig "$0" get "$1" -A -o json --show-managed-fields > backup.json`, kubeconfig, strings.Join(resources, ",")))
	var list unstructured.UnstructuredList
	ts.Check(list.UnmarshalJSON([]byte(ts.ReadFile("backup.json"))))
	for _, item := range list.Items {
		if item.GetNamespace() != "kube-system" {
			saved = append(saved, savedObject{&item})
		}
	}
	slices.SortFunc(saved, func(a, b savedObject) int {
		return cmp.Or(cmp.Compare(a.rank(), b.rank()), cmp.Compare(a.String(), b.String()))
	})
	return saved
}

// restore creates the object without its identity, owners and status, and then puts its field managers back.
func (o savedObject) restore(client dynamic.Interface) error {
	resource, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
	ctx, objects, copied := context.Background(), client.Resource(resource).Namespace(o.GetNamespace()), o.DeepCopy()
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences", "managedFields"} {
		unstructured.RemoveNestedField(copied.Object, "metadata", field)
	}
	unstructured.RemoveNestedField(copied.Object, "status")
	// A kind is served a moment after its CRD is made.
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := objects.Create(ctx, copied, metav1.CreateOptions{FieldManager: "backup"})
		if apierrors.IsNotFound(err) {
			return false, nil
		}
		return true, err
	})
	managers := o.GetManagedFields()
	if err != nil || len(managers) == 0 {
		return err
	}
	// The backup is a day old.
	for i, manager := range managers {
		if manager.Time != nil {
			managers[i].Time = new(metav1.NewTime(manager.Time.AddDate(0, 0, -1)))
		}
	}
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"managedFields": managers}})
	if err == nil {
		_, err = objects.Patch(ctx, o.GetName(), types.MergePatchType, patch, metav1.PatchOptions{FieldManager: "backup"})
	}
	return err
}
