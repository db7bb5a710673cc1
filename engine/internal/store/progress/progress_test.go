package progress

import (
	"encoding/json"
	"os"
	"reflect"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

// The fixture has every field of format 1. It must never be edited, only joined by others.
func TestFormat1OpensWhole(t *testing.T) {
	stored, err := os.ReadFile("testdata/format-1.json")
	if err != nil {
		t.Fatal(err)
	}
	var p Progress
	if err := json.Unmarshal(stored, &p); err != nil || !p.Sound() {
		t.Fatalf("it does not open: %v", err)
	}
	written, _ := json.Marshal(&p)
	before, _ := value.FromJSON(string(stored))
	if after, _ := value.FromJSON(string(written)); !value.Equal(before, after) {
		t.Errorf("it is written again as\n%s", written)
	}
}

func TestProgressWithHolesIsNotSound(t *testing.T) {
	for _, text := range []string{
		`{"timers":{"a":null}}`,
		`{"onces":{"a":null}}`,
		`{"onces":{"a":{"firing":{"record":{"finally":{"record":{"items":{"b":null}}}}}}}}`,
	} {
		var p Progress
		if err := json.Unmarshal([]byte(text), &p); err != nil || p.Sound() {
			t.Errorf("%s passes for sound (%v)", text, err)
		}
	}
}

func TestValuesAreStoredAs(t *testing.T) {
	for stored, v := range map[string]any{
		``:                                 nil,
		`[9007199254740993,1.5,null,true]`: []any{int64(9007199254740993), 1.5, nil, true},
		`{"$time":["2030-01-02T03:04:05Z","UTC"]}`: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC),
		`{"$duration":90000000000}`:                90 * time.Second,
		`{"$bytes":"/wA="}`:                        "\xff\x00",
		`{"$sentinel":true}`:                       value.Omit,
		`{"$sentinel":false}`:                      value.Null,
		`{"$map":{"$time":"a user's key"}}`:        map[string]any{"$time": "a user's key"},
		`{"$map":{"$map":{"$map":{"$ref":1}}}}`:    map[string]any{"$map": map[string]any{"$ref": int64(1)}},
		`{"$ref":"a","b":{}}`:                      map[string]any{"$ref": "a", "b": map[string]any{}},
	} {
		if got := string(Encode(v, nil)); got != stored {
			t.Errorf("%v is stored as %s, want %s", v, got, stored)
		}
		if got := Decode(Value(stored), nil); !reflect.DeepEqual(got, v) {
			t.Errorf("%s is read as %#v, want %#v", stored, got, v)
		}
	}
}

func TestSecretTextStaysSecret(t *testing.T) {
	var before, after secret.Set
	before.Add("hunter2")
	v := map[string]any{"url": "https://me:hunter2@db", "name": "orders"}
	if got := Decode(Encode(v, &before), &after); !value.Equal(got, v) {
		t.Fatalf("got %v", got)
	}
	if got := after.Mask("orders: https://me:hunter2@db"); got != "orders: [secret]" {
		t.Errorf("got %q", got)
	}
}

func TestARequestIsTakenOnce(t *testing.T) {
	p := Progress{
		Timers: map[string]*Timer{"a": {Cron: "a", Slots: "every 1h0m0s"}, "off": {Cron: "off"}},
		Onces:  map[string]*Once{"g/b": {Path: "g/b", Failure: &Failure{}}, "done": {Path: "done"}},
	}
	for _, c := range []struct {
		request, id string
		want        int
	}{{"1", "", 2}, {"2", "b", 1}, {"3", "off", 0}, {"4", "done", 0}} {
		if got := p.Request(c.request, Choice{ID: c.id}); got != c.want {
			t.Errorf("request %s for %q took %d, want %d", c.request, c.id, got, c.want)
		}
	}
	p.Timers["a"].Requested = false
	if got := p.Request("1", Choice{}); got != 2 || p.Timers["a"].Requested {
		t.Errorf("a repeated request counts %d, and has set the timer to %t", got, p.Timers["a"].Requested)
	}
}
