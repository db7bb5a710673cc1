package cache_test

import (
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/tools/overlay"
)

// A reviewer allows every watch, once it has done something meanwhile.
type reviewer struct {
	next      http.RoundTripper
	meanwhile func()
}

func (r *reviewer) RoundTrip(request *http.Request) (*http.Response, error) {
	if !kube.IsWatchReview(request.Context()) {
		return r.next.RoundTrip(request)
	}
	r.meanwhile()
	return &http.Response{StatusCode: http.StatusCreated, Request: request, Body: io.NopCloser(strings.NewReader(`{"status": {"allowed": true}}`))}, nil
}

func TestAnObjectThatLeavesASelectorWhileARightIsConfirmedIsNotAbsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents := lo.Must(objectfile.Parse("objects", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop, labels: {tier: gold}}}"))
		cluster, _ := lo.Must2(overlay.Offline(overlay.Files{Objects: documents}, time.Now()))
		server := &reviewer{next: cluster.Wrap(nil)}
		client := lo.Must(kube.NewClient(&rest.Config{Host: "http://memory.invalid", Transport: server}))
		objects := cache.New(client, slog.New(slog.DiscardHandler)).For(client, cache.Tenancy{Now: time.Now})
		resource := lo.Must(client.Resolve(t.Context(), schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}))
		key, reader := resource.Key("shop", "a"), objects.NewReader(func() {})
		defer objects.Wait()
		defer reader.Close()

		_, _ = reader.Read(cache.Query{Resource: resource, Namespace: "shop", Selector: labels.Set{"tier": "gold"}.AsSelector()})
		<-time.After(10 * time.Second)
		server.meanwhile = func() {
			relabel := map[string]any{"metadata": map[string]any{"labels": map[string]any{"tier": "silver"}}}
			lo.Must(objects.Patch(t.Context(), kube.Patch{Resource: resource, Key: key, Manager: "user", Body: relabel}))
		}
		if found, err := reader.Get(resource, key); found == nil && !outcome.IsPending(err) {
			t.Fatalf("it reads as absent, with the error %v", err)
		}
		synctest.Wait()
		if found, err := reader.Get(resource, key); found == nil || found.Labels().Get("tier") != "silver" {
			t.Errorf("got %v, %v", found, err)
		}
	})
}
