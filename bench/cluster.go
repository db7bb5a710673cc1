package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers   = 16
	userAgent = "bench"
	home      = "default"
)

// A kind is a resource with the name of its objects' kind.
type kind struct {
	schema.GroupVersionResource
	name string
}

var (
	widgets    = kind{schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}, "Widget"}
	configMaps = kind{schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}, "ConfigMap"}
	secrets    = kind{schema.GroupVersionResource{Version: "v1", Resource: "secrets"}, "Secret"}
	namespaces = kind{schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "Namespace"}
	crds       = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
)

// A cluster is a fresh sandbox that serves Widgets.
type cluster struct {
	ctx        context.Context
	sandbox    process
	kubeconfig string
	client     dynamic.Interface
}

func newCluster(ctx context.Context, widgetCount int) *cluster {
	c := &cluster{ctx: ctx, sandbox: command(*flowd, "sandbox", "--audit")}
	output := must(c.sandbox.StdoutPipe())
	check(c.sandbox.Start())
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		check(fmt.Errorf("no sandbox started; run %s sandbox to see why", *flowd))
	}
	c.kubeconfig = strings.TrimSpace(line)
	config := must(clientcmd.BuildConfigFromFlags("", c.kubeconfig))
	config.QPS, config.UserAgent = -1, userAgent
	c.client = must(dynamic.NewForConfig(config))

	crd := must(os.ReadFile("files/crd.yaml"))
	must(c.client.Resource(crds).Patch(ctx, "widgets.example.com", types.ApplyPatchType, crd, metav1.PatchOptions{FieldManager: userAgent}))
	check(wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		_, err := c.in(widgets, home).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	}))
	inParallel(widgetCount, func(i int) { c.paint(home, widgetName(i), "blue") })
	return c
}

func (c *cluster) stop() { c.sandbox.stop() }

// path names a file in the sandbox's own folder.
func (c *cluster) path(name string) string { return filepath.Join(filepath.Dir(c.kubeconfig), name) }

func (c *cluster) in(k kind, namespace string) dynamic.ResourceInterface {
	return c.client.Resource(k.GroupVersionResource).Namespace(namespace)
}

// apply makes or changes an object that has one field of text, such as spec.colour.
func (c *cluster) apply(k kind, namespace, name, section, field, text string) {
	object := map[string]any{"apiVersion": k.GroupVersion().String(), "kind": k.name, "metadata": map[string]string{"name": name}}
	if section != "" {
		object[section] = map[string]string{field: text}
	}
	options := metav1.PatchOptions{FieldManager: userAgent, Force: new(true)}
	must(c.in(k, namespace).Patch(c.ctx, name, types.ApplyPatchType, must(json.Marshal(object)), options))
}

func (c *cluster) paint(namespace, widget, colour string) {
	c.apply(widgets, namespace, widget, "spec", "colour", colour)
}

func widgetName(i int) string { return fmt.Sprint("w", i) }

func inParallel(n int, do func(i int)) {
	workqueue.ParallelizeUntil(context.Background(), workers, n, do)
}

// A request is a line of the API server's audit log.
type request struct {
	Verb, UserAgent string
	ObjectRef       struct{ Resource string }
	Received        time.Time `json:"requestReceivedTimestamp"`
}

type requests []request

// requestsSince gives what the controller under test has asked for, apart from watches and Leases.
func (c *cluster) requestsSince(since time.Time) (found requests) {
	file := must(os.Open(c.path("audit.log")))
	defer file.Close()
	// The last line may be half written.
	for lines := json.NewDecoder(file); ; {
		var r request
		if lines.Decode(&r) != nil {
			return found
		}
		controller := strings.HasPrefix(r.UserAgent, "flowd/") || strings.HasPrefix(r.UserAgent, "operator/")
		if controller && r.Received.After(since) && r.Verb != "watch" && r.ObjectRef.Resource != "leases" {
			found = append(found, r)
		}
	}
}

func (all requests) count(verbs ...string) (n float64) {
	for _, r := range all {
		if slices.Contains(verbs, r.Verb) {
			n++
		}
	}
	return n
}

func (all requests) writes() float64 { return all.count("create", "update", "patch", "delete") }
