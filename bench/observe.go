package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
)

const patience = 20 * time.Minute

// An observer watches from the moment that it is made. Polling would slow the server that is being measured.
type observer struct {
	watch.Interface
	cancel context.CancelFunc
}

func (c *cluster) observe(k kind, namespace string) observer {
	ctx, cancel := context.WithTimeout(c.ctx, patience)
	version := must(c.in(k, namespace).List(ctx, metav1.ListOptions{Limit: 1})).GetResourceVersion()
	source := &cache.ListWatch{WatchFuncWithContext: c.in(k, namespace).Watch}
	return observer{must(watchtools.NewRetryWatcherWithContext(ctx, version, source)), cancel}
}

// until passes each changed object to done until that returns true.
func (o observer) until(done func(*unstructured.Unstructured) bool) {
	for event := range o.ResultChan() {
		if object, ok := event.Object.(*unstructured.Unstructured); ok && done(object) {
			return
		}
	}
	check(errors.New("the watch ended before the controller had done its job"))
}

// untilReported returns once this many Widgets have changed, and name a ConfigMap in their status. It ends the watch.
func (o observer) untilReported(n int) {
	defer o.cancel()
	reported := map[string]bool{}
	o.until(func(widget *unstructured.Unstructured) bool {
		if text(widget, "status", "configMap") != "" {
			reported[widget.GetName()] = true
		}
		return len(reported) == n
	})
}

func text(object *unstructured.Unstructured, path ...string) string {
	found, _, _ := unstructured.NestedString(object.Object, path...)
	return found
}

// editsTake edits Widgets one after another, and gives the milliseconds until each one's ConfigMap followed.
func (c *cluster) editsTake(namespace string, edits int) sample {
	return c.pacedEditsTake(namespace, edits, 0)
}

func (c *cluster) pacedEditsTake(namespace string, edits int, pause time.Duration) (took sample) {
	effects := c.observe(configMaps, namespace)
	defer effects.cancel()
	for i := range edits {
		<-time.After(pause)
		began := time.Now()
		colour := fmt.Sprint("shade ", began.UnixNano())
		c.paint(namespace, widgetName(i), colour)
		effects.until(func(configMap *unstructured.Unstructured) bool { return text(configMap, "data", "colour") == colour })
		took = append(took, time.Since(began).Seconds()*1000)
	}
	return took
}
