package statesecret

import (
	"encoding/base64"
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Clusters hold state like this. Never edit it: add another.
const storedRecord = `{"digest":"d1","kinds":[{"apiVersion":"apps/v1","kind":"Deployment","namespace":"shop"}],"finalizers":["flowd.dev/flowd.app"],` +
	`"triggers":[{"apiVersion":"v1","kind":"Namespace","selector":"team","where":"${{ params.all }}","params":"{\"all\":true}"}],` +
	`"retired":[{"apiVersion":"v1","kind":"Secret","namespace":"shop"}]}`

func secretWith(secretType, format, content string) *kube.Object {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	secret := kube.NewObject(map[string]any{"type": secretType, "data": map[string]any{"format": encode(format), "state": encode(content)}})
	secret.Key = NewState(nil, "flowd", mark.Workflow{Namespace: "team", Name: "app"}).Key()
	return secret
}

func TestStoredRecord(t *testing.T) {
	want := Record{
		Digest:     "d1",
		Kinds:      []Kind{{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "shop"}},
		Finalizers: []string{"flowd.dev/flowd.app"},
		Triggers: []Trigger{{
			Kind:     Kind{APIVersion: "v1", Kind: "Namespace"},
			Selector: "team", Where: "${{ params.all }}", Params: `{"all":true}`,
		}},
		Retired: []Trigger{{Kind: Kind{APIVersion: "v1", Kind: "Secret", Namespace: "shop"}}},
	}
	var got Record
	if err := decode(secretWith("flowd.dev/state", "1", storedRecord), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	if text, _ := json.Marshal(want.clone()); string(text) != storedRecord {
		t.Errorf("it is written as %s", text)
	}
}

func TestStateThatIsRefused(t *testing.T) {
	for want, secret := range map[string]*kube.Object{
		"is in the way of flowd's state": secretWith("Opaque", "1", storedRecord),
		"it has no format version":       secretWith(SecretType, "", storedRecord),
		"format 99 from a later release": secretWith(SecretType, "99", storedRecord),
		"unexpected end of JSON":         secretWith(SecretType, "1", storedRecord[:30]),
		"is damaged":                     secretWith(SecretType, "1", `{"kinds":"all"}`),
	} {
		err := decode(secret, &Record{})
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Secret flowd/flowd.team.app") {
			t.Errorf("got %v, want an error that names the Secret and says %q", err, want)
		}
	}
}

func decode(secret *kube.Object, into any) error {
	content, err := contentOf(secret)
	if err == nil {
		_, err = content.decode(secret.Key, into)
	}
	return err
}
