package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
)

func TestListsWaitForTheMemoryOfTheirPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Large visits have 26 MiB, which is two pages.
		ctx, _ := capacity.NewPool(100<<20, 2).Share("shop", "w").ForErrands(t.Context())
		const lists = 10
		reading, answer := make(chan struct{}, lists), make(chan struct{})
		list := func(ctx context.Context, _ metav1.ListOptions) (struct{}, error) {
			if err := ctx.Value(receivedKey{}).(func(int) error)(smallPage); err != nil {
				return struct{}{}, err
			}
			reading <- struct{}{}
			return <-answer, nil
		}
		for range lists {
			go eachPage(ctx, metav1.ListOptions{}, list, func(struct{}) (string, int) { return "", 0 }) //nolint:errcheck // reading shows it.
		}
		if synctest.Wait(); len(reading) == 0 || len(reading) > 2 {
			t.Errorf("%d pages are read at once", len(reading))
		}
		close(answer)
		if synctest.Wait(); len(reading) != lists {
			t.Errorf("%d lists were read in the end", len(reading))
		}
	})
}

func TestALongListEndsWhenItsNotesDoNotFit(t *testing.T) {
	const pages = 300
	item := `{"metadata": {"finalizers": ["a"], "name": "` + strings.Repeat("x", 50<<10) + `"}}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.FormValue("continue"))
		next := map[bool]string{true: strconv.Itoa(page + 1)}[page < pages]
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList", "metadata": {"continue": %q}, "items": [%s]}`, next, item)
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	for name, list := range map[string]func(context.Context) error{
		"objects":  func(ctx context.Context) error { return client.Each(ctx, Secrets, "", "", func(*Object) {}) },
		"metadata": func(ctx context.Context) error { return client.EachFinalized(ctx, Secrets, "", func(Key, []string) {}) },
	} {
		errand, _ := smallShare().ForErrands(t.Context())
		if err := list(errand); !errors.Is(err, capacity.ErrNoRoom) {
			t.Errorf("%s in an errand: got %v", name, err)
		}
		err := list(capacity.With(t.Context(), smallShare().Begin(t.Context(), 0)))
		if kind, _ := outcome.Of(err); kind != outcome.Terminal {
			t.Errorf("%s in a visit: got %v", name, err)
		}
	}
	_, err = client.ListAll(capacity.With(t.Context(), smallShare().Begin(t.Context(), 0)), Secrets, "", metav1.ListOptions{})
	if kind, _ := outcome.Of(err); kind != outcome.Terminal {
		t.Errorf("a whole list: got %v", err)
	}
}
