package value

import (
	"encoding/json"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"
)

type (
	fields = map[string]any
	list   = []any
)

var noon = time.Date(2026, 3, 8, 14, 0, 0, 5, time.FixedZone("", 2*3600))

func TestNormalize(t *testing.T) {
	type phase string
	type target struct {
		Name     string `json:"name"`
		Replicas int64  `json:"replicas"`
		Note     string `json:"note,omitempty"`
	}
	for _, c := range []struct{ in, want any }{
		{3, int64(3)}, {uint8(3), int64(3)}, {3.0, int64(3)}, {1.5, 1.5}, {float64(1 << 53), float64(1 << 53)},
		{uint64(1 << 63), float64(1 << 63)}, {json.Number("1e3"), int64(1000)}, {phase("Bound"), "Bound"},
		{noon, noon}, {[]time.Duration{1}, list{time.Duration(1)}}, {Omit, Omit}, {Null, Null},
		{list{1, Omit, Null, fields{"a": Omit, "b": Null}}, list{int64(1), nil, fields{"b": nil}}},
		{[][2]any{{"a", 1}}, list{list{"a", int64(1)}}}, {map[any]any{1: Omit, true: 2}, fields{"true": int64(2)}},
		{[]*target{{Name: "a", Replicas: 1<<53 + 1}, nil}, list{fields{"name": "a", "replicas": int64(1<<53 + 1)}, nil}},
		{[]byte("web"), "d2Vi"}, {json.RawMessage(`[1]`), list{int64(1)}},
		{fields(nil), nil}, {map[string]string(nil), nil}, {list(nil), list{}}, {[]string(nil), list{}},
	} {
		if got, err := Normalize(c.in); err != nil || !reflect.DeepEqual(got, c.want) {
			t.Errorf("%#v: got %#v, %v", c.in, got, err)
		}
	}
	endless := fields{}
	endless["self"] = endless
	for i, bad := range (list{math.NaN(), list{math.Inf(1)}, make(chan int), endless, map[any]any{1: 1, "1": 2}}) {
		if _, err := Normalize(bad); err == nil {
			t.Errorf("bad value %d passed", i)
		}
	}
}

func TestWhatIsNormalIsNotCopied(t *testing.T) {
	var v any = fields{"a": list{int64(1000), 1.5, "s", nil, fields{"b": true}}}
	if n := testing.AllocsPerRun(10, func() { _, _ = Normalize(v); Plain(v) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestArgumentsAreNotChanged(t *testing.T) {
	build := func() fields { return fields{"m": fields{"n": 1, "t": noon}, "l": list{Omit, 1}} }
	v := build()
	if _, err := Normalize(v); err != nil {
		t.Fatal(err)
	}
	Plain(v)
	Merge(v, fields{"m": fields{"n": 2}})
	copied := Copy(v).(fields)
	copied["m"].(fields)["n"], copied["l"].(list)[1] = 3, 3
	if !reflect.DeepEqual(v, build()) {
		t.Errorf("it became %v", v)
	}
}

func TestPlain(t *testing.T) {
	got := list{Plain(Null), Plain(fields{"t": noon, "l": list{90 * time.Second, Null, Omit}})}
	if want := (list{nil, fields{"t": "2026-03-08T12:00:00Z", "l": list{"1m30s", nil}}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v", got)
	}
}

func TestEqual(t *testing.T) {
	for _, c := range []struct {
		a, b any
		want bool
	}{
		{fields{"a": list{1}}, fields{"a": list{1.0}}, true}, {int64(1<<53 + 1), float64(1 << 53), false},
		{int64(math.MaxInt64), float64(1 << 63), false}, {"1", int64(1), false}, {nil, Null, true}, {nil, false, false},
		{fields{"a": nil}, fields{"b": nil}, false}, {list{}, nil, false}, {list{}, fields{}, false}, {"a", list{}, false},
		{noon, noon.UTC(), true}, {time.Duration(1), int64(1), false}, {"null", Null, false},
	} {
		if Equal(c.a, c.b) != c.want || Equal(c.b, c.a) != c.want {
			t.Errorf("Equal(%#v, %#v) is not %v", c.a, c.b, c.want)
		}
	}
}

func TestMergeAndField(t *testing.T) {
	got := Merge(fields{"m": fields{"a": "1", "b": "1"}, "l": list{1}, "x": fields{}}, fields{"m": fields{"b": "2"}, "l": list{2}, "x": nil})
	if want := (fields{"m": fields{"a": "1", "b": "2"}, "l": list{2}, "x": nil}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
	_, hasNil := Field(got, "x")
	_, hasBelow := Field(got, "m", "a", "z")
	if !hasNil || hasBelow || String(got, "m", "b") != "2" || String(got, "l") != "" {
		t.Errorf("fields of %v are misread", got)
	}
}

func TestText(t *testing.T) {
	for in, want := range map[any]string{3e6: "3000000", 1e-7: "0.0000001", int32(-4): "-4", true: "true", time.Hour: "1h0m0s"} {
		if got, err := Text(in); got != want || err != nil {
			t.Errorf("%v: got %q, %v", in, got, err)
		}
	}
	for name, bad := range (fields{"nil": nil, "omit": Omit, "a list": []string{}, "a map": fields{}}) {
		if _, err := Text(bad); err == nil || !strings.HasPrefix(err.Error(), name) || TypeName(bad) != name {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, hours := range map[string]time.Duration{"1d12h": 36, "1.5d": 36, "-1d1h": -25, "120m": 2, "0": 0} {
		if got, err := ParseDuration(text); got != hours*time.Hour || err != nil {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "d", "5", "1d5", "1d-1h", "1dd", "1dh", "1md", "1..d", "200000d", "1w"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}
