package kube

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

// smallShare has 7 MiB of room, so one reply may take a little under 2.
func smallShare() capacity.Share { return capacity.NewPool(20<<20, 2).Share("shop", "w") }

func remoteThatSends(t *testing.T, share capacity.Share, body string) *Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	client, err := NewRemoteClient(&rest.Config{Host: server.URL}, (&net.Dialer{}).DialContext, share)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestEveryReplyOfAnotherClusterIsBounded(t *testing.T) {
	ctx, key := t.Context(), Secrets.Key("shop", "a")
	requests := map[string]func(*Client) error{
		"get":       func(c *Client) error { _, err := c.Get(ctx, Secrets, key); return err },
		"get whole": func(c *Client) error { _, err := c.GetWhole(ctx, Secrets, key); return err },
		"patch":     func(c *Client) error { _, err := c.Patch(ctx, Patch{Resource: Secrets, Key: key}); return err },
		"discovery": func(c *Client) error { _, err := c.Resolve(ctx, Secrets.GroupVersionKind); return err },
		"schemas":   func(c *Client) error { _, err := c.Schemas(ctx, Secrets.GroupVersion(), nil, ""); return err },
		"list":      func(c *Client) error { return c.Each(ctx, Secrets, "", "", func(*Object) {}) },
		"metadata":  func(c *Client) error { return c.EachMetadata(ctx, Secrets, "", func(Key, *metav1.ObjectMeta) {}) },
	}
	for what, body := range map[string]string{
		"long":            `{"a": "` + strings.Repeat("x", 1<<20) + `"}`,
		"short but dense": `{"items": [` + strings.Repeat("{},", 10_000) + `{}]}`,
	} {
		client := remoteThatSends(t, smallShare(), body)
		for name, request := range requests {
			if err := request(client); !errors.Is(err, errTooLarge) {
				t.Errorf("%s with a %s reply: got %v", name, what, err)
			}
		}
	}
}

func TestAReplyOfAnotherClusterNeedsRoomUntilItIsRead(t *testing.T) {
	share := smallShare()
	client, other := remoteThatSends(t, share, `{"a": "`+strings.Repeat("x", 500<<10)+`"}`), share.Hold(nil)
	get := func() error { _, err := client.Get(t.Context(), Secrets, Secrets.Key("shop", "a")); return err }
	if err := errors.Join(get(), other.Resize(share.Room())); err != nil {
		t.Fatal(err)
	}
	if err := get(); !errors.Is(err, capacity.ErrNoRoom) {
		t.Errorf("got %v", err)
	}
}

func TestEachEventOfAnotherClusterIsBounded(t *testing.T) {
	event := func(text string) string {
		return `{"type": "ADDED", "object": {"apiVersion": "v1", "kind": "Secret", "a": "\"` + text + `"}}` + "\n"
	}
	const fitting = 20
	body := strings.Repeat(event(strings.Repeat("{", 200<<10)), fitting) + event(strings.Repeat("}\\n", 1<<20))
	stream, err := remoteThatSends(t, smallShare(), body).Watch(t.Context(), Secrets, "", metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Stop()
	seen := map[watch.EventType]int{}
	for event := range stream.ResultChan() {
		seen[event.Type]++
	}
	if seen[watch.Added] != fitting || seen[watch.Error] != 1 {
		t.Errorf("got %v", seen)
	}
}

func TestAnotherClusterIsAskedForMetadataAsJSON(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if accepted := r.Header.Get("Accept"); !strings.HasPrefix(accepted, "application/json;as=PartialObjectMetadataList") {
			t.Errorf("it accepts %s", accepted)
		}
		// YAML's aliases would get past the weighing.
		w.Header().Set("Content-Type", "application/yaml")
		_, _ = io.WriteString(w, "apiVersion: meta.k8s.io/v1\nkind: PartialObjectMetadataList\n")
	}))
	defer server.Close()
	client, err := NewRemoteClient(&rest.Config{Host: server.URL}, (&net.Dialer{}).DialContext, smallShare())
	if err != nil {
		t.Fatal(err)
	}
	if client.EachMetadata(t.Context(), Secrets, "", func(Key, *metav1.ObjectMeta) {}) == nil {
		t.Error("a reply in YAML was decoded")
	}
}
