package overlay

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
)

func TestALongListComesInPages(t *testing.T) {
	var files Files
	var want, got []string
	for i := range 10 {
		metadata := map[string]any{"namespace": fmt.Sprint("n", i/4), "name": fmt.Sprint("s", i%4)}
		secret := map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": strings.Repeat("x", pageBytes/3)}
		files.Objects, want = append(files.Objects, objectfile.Of(secret, "")), append(want, kube.KeyOf(secret).String())
	}
	cluster, _, err := Offline(files, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	client, err := kube.NewClient(&rest.Config{Host: "http://files.invalid", Transport: cluster.Wrap(nil)})
	if err != nil {
		t.Fatal(err)
	}
	pages := 0
	for options := (metav1.ListOptions{Limit: 500}); pages == 0 || options.Continue != ""; pages++ {
		page, err := client.List(t.Context(), kube.Secrets, "", options)
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range page.Objects {
			got = append(got, o.Key.String())
		}
		options.Continue = page.Continue
	}
	if pages != 4 || !slices.Equal(got, want) {
		t.Errorf("%d pages hold %v", pages, got)
	}
}
