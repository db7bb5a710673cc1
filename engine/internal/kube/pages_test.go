package kube

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
)

func TestLargeMetadataIsReadInSmallPages(t *testing.T) {
	const objects, bytesEach = 60, 200 << 10
	annotations := map[string]string{"text": strings.Repeat("x", bytesEach)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.FormValue("continue"))
		limit, _ := strconv.Atoi(r.FormValue("limit"))
		list := metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "PartialObjectMetadataList"}}
		for i := from; i < min(objects, from+limit); i++ {
			// Each object tells how many its page had.
			page := int64(min(objects-from, limit))
			list.Items = append(list.Items, metav1.PartialObjectMetadata{
				ObjectMeta: metav1.ObjectMeta{Name: strconv.Itoa(i), Generation: page, Annotations: annotations},
			})
		}
		if from+limit < objects {
			list.Continue = strconv.Itoa(from + limit)
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(list)
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	var seen, largest int64
	err = client.EachMetadata(t.Context(), Secrets, "shop", func(key Key, metadata *metav1.ObjectMeta) {
		if key.Name != strconv.FormatInt(seen, 10) {
			t.Errorf("object %d is %s", seen, key)
		}
		seen, largest = seen+1, max(largest, metadata.Generation*bytesEach)
	})
	if err != nil || seen != objects || largest > smallPage {
		t.Errorf("saw %d objects, in pages of up to %d bytes, and the error %v", seen, largest, err)
	}
}
