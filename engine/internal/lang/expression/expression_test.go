package expression

import (
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

func testClock() time.Time {
	return time.Date(2026, 3, 8, 12, 30, 0, 0, time.UTC).In(time.FixedZone("host", 5*3600))
}

func testVariables() map[string]any {
	return map[string]any{
		"self": map[string]any{
			"m": map[string]any{"x": int64(1)}, "n": int64(3), "s": "héllo", "empty": []any{},
			"list": []any{int64(3), int64(1), int64(2)}, "created": "2026-03-01T12:30:00Z",
		},
		"big": int64(1<<53 + 1), "most": int64(math.MaxInt64), "least": int64(math.MinInt64),
		"nothing": nil, "nulled": value.Null, "omitted": value.Omit, "noMap": map[string]any(nil),
		"values": map[string]any{"b": int64(2), "a": int64(1)}, "count": 2, "type": "t", "keys": []string{"k"},
	}
}

func evalWith(env *Env, variables map[string]any, source string) (any, error) {
	compiled, err := Compile(source, slices.Collect(maps.Keys(variables)))
	if err != nil {
		return nil, err
	}
	scope := NewScope(env)
	for name, v := range variables {
		scope = scope.With(name, v)
	}
	return compiled.Eval(scope)
}

func eval(source string) (any, error) {
	return evalWith(&Env{Now: testClock}, testVariables(), source)
}

// show gives JSON, a sentinel's name, or "! " and the error.
func show(v any, err error) string {
	if sentinel, ok := v.(value.Sentinel); ok {
		return "<" + string(sentinel) + ">"
	}
	text := ""
	if err == nil {
		text, err = value.ToJSON(v)
	}
	if err != nil {
		return "! " + err.Error()
	}
	return text
}

var goJargon = regexp.MustCompile(`interface ?\{|int64|float64|reflect|runtime error|strconv|time\.(Time|Duration)|\n`)

// check evaluates each source. A wanted error need only be the start of the message.
func check(t *testing.T, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		source, want := c[0], c[1]
		result, err := eval(source)
		got := show(result, err)
		if got != want && (!strings.HasPrefix(want, "! ") || !strings.HasPrefix(got, want)) {
			t.Errorf("%.200s\n got %.300s\nwant %s", source, got, want)
		}
		if err != nil && goJargon.MatchString(got) {
			t.Errorf("%s: the error is not in the author's terms: %s", source, got)
		}
		if normal, _ := value.Normalize(result); !reflect.DeepEqual(normal, result) {
			t.Errorf("%s: the result %#v is not normal", source, result)
		}
	}
}

func TestAbsentFields(t *testing.T) {
	check(t, [][2]string{
		{`self.a.b.c`, `null`}, {`self?.a?.b`, `null`}, {`self["a"][0].b`, `null`}, {`self.a[1:2]`, `null`},
		{`self.empty[0]`, `null`}, {`self.empty?.[0] ?? 1`, `1`}, {`self.list[3]`, `null`}, {`self.list[-4]`, `null`},
		{`self.list[least]`, `null`}, {`self.list[-1]`, `2`}, {`self.m[self.a]`, `null`}, {`{1: "a"}[1]`, `"a"`},
		{`nothing.x`, `null`}, {`nulled.x`, `null`}, {`noMap`, `null`}, {`first(self.a).b`, `null`},
		{`self.list[1:99]`, `[1,2]`}, {`self.list[2:1]`, `[]`}, {`self.list[:-1]`, `[3,1]`}, {`self.a.Unix()`, `null`},
		{`self.s.x`, `! cannot read the field "x" of a string`},
		{`self.list.name`, `! cannot read the field "name" of a list`},
		{`self.list[0.5]`, `! operator []: the index must be a whole number`},
		{`self.n[0]`, `! operator []: cannot index a number`},
	})
}

func TestNil(t *testing.T) {
	for _, name := range []string{"self.a", "nil", "null", "nulled", "omitted"} {
		cases := [][2]string{
			{`!X`, `true`}, {`X ? 1 : 2`, `2`}, {`if X { 1 } else { 2 }`, `2`}, {`X && true`, `false`}, {`true and X`, `false`},
			{`false || X`, `false`}, {`filter([1], X)`, `[]`}, {`X ?? 1`, `1`}, {`X == nil`, `true`}, {`X == null`, `true`},
			{`X != null`, `false`}, {`X == false`, `false`}, {`X > 1`, `false`}, {`X <= 1`, `false`}, {`1 in X`, `false`},
			{`X in [nil]`, `true`}, {`X in self.m`, `false`}, {`X startsWith "a"`, `false`}, {`X not matches "a"`, `true`},
			{`len(X)`, `0`}, {`filter(X, true)`, `[]`}, {`all(X, false)`, `true`}, {`any(X, true)`, `false`}, {`map(X, 1)`, `[]`},
			{`keys(X)`, `[]`}, {`toPairs(X)`, `[]`}, {`sum(X)`, `0`}, {`count(X)`, `0`}, {`sortBy(X, #)`, `[]`}, {`groupBy(X, #)`, `{}`},
			{`concat(X, [1])`, `[1]`}, {`merge(X, {a: 1}, X)`, `{"a":1}`}, {`join(X)`, `""`}, {`ready(X)`, `false`}, {`max(X, 1)`, `1`},
			{`string(X)`, `! string: the argument must be a string, number or boolean, not `},
			{`upper(X)`, `! upper: the argument must be a string, not `},
			{`"a" + X`, `! operator +: cannot combine a string and nil; give a default with ??`},
			{`{(X): 1}`, `! a map's key must be`},
		}
		for i := range cases {
			cases[i][0] = strings.ReplaceAll(cases[i][0], "X", name)
		}
		check(t, cases)
	}
	check(t, [][2]string{
		{`self.a ?? omit`, `<omit>`}, {`self.a ?? null`, `<null>`}, {`nulled`, `<null>`}, {`false ?? 1`, `false`},
		{`[1, omit, null]`, `[1,null]`}, {`len({a: omit, b: null})`, `1`}, {`map(1..3, # == 2 ? omit : #)`, `[1,3]`},
		{`toJSON(null)`, `"null"`}, {`toJSON(self.a)`, `! toJSON: the argument must be a value, not nil`},
		{`toYAML(omit)`, `! toYAML: the argument must be a value, not omit`},
		{`self.s ? 1 : 2`, `! a condition must be true or false, not a string; compare it`},
		{`filter([1], #)`, `! filter: a condition must be true or false, not a number; compare it, as in x > 0`},
		{`true && []`, `! operator &&: a condition must be`}, {`false && 1 / 0 > 1`, `false`},
	})
}

func TestNumbers(t *testing.T) {
	const overflow = ": the result does not fit in 64 bits"
	check(t, [][2]string{
		{`6 / 2 % 2`, `1`}, {`big / 1`, `9007199254740993`}, {`string(3000000 / 1)`, `"3000000"`}, {`-7 / 2`, `-3.5`},
		{`type(ceil(2.5))`, `"int"`}, {`type(2.0)`, `"int"`}, {`type(0.5 * 4)`, `"int"`}, {`3 ** 39`, `4052555153018976267`},
		{`2 ** -1`, `0.5`}, {`(-1) ** most`, `-1`}, {`(-2) ** 63`, `-9223372036854775808`}, {`0 ** 0`, `1`}, {`ceil(big)`, `9007199254740993`},
		{`string(1e21)`, `"1000000000000000000000"`}, {`most + 0`, `9223372036854775807`}, {`least % -1`, `0`}, {`least - 0`, `-9223372036854775808`},
		{`1 / 0`, `! operator /: division by zero`}, {`1.5 / 0.0`, `! operator /: division by zero`}, {`1 % 0`, `! operator %: division by zero`},
		{`most + 1`, `! operator +` + overflow}, {`least - 1`, `! operator -` + overflow}, {`most * 2`, `! operator *` + overflow},
		{`-1 * least`, `! operator *` + overflow}, {`least * -1`, `! operator *` + overflow}, {`least / -1`, `! operator /` + overflow},
		{`-least`, `! operator -` + overflow}, {`2 ** 63`, `! operator **` + overflow}, {`abs(least)`, `! abs` + overflow},
		{`int(1e30)`, `! int` + overflow}, {`round(1e30)`, `! round` + overflow}, {`sum([most, 1])`, `! sum` + overflow},
		{`1e308 * 10`, `! operator *: a number is infinite or undefined`}, {`float("NaN")`, `! float: a number is infinite`},
		{`1.5 % 2`, `! operator %: needs whole numbers`}, {`int("12x")`, `! int: "12x" is not a whole number`},
		{`"a" + 1`, `! operator +: cannot combine a string and a number; convert one`},
		{`sum(["1"])`, `! sum: each item must be a number, not a string`}, {`"1" < 2`, `! operator <: cannot order a string and a number`},
		{`self.m == {x: 1}`, `true`}, {`self.m != {x: 1.0}`, `false`}, {`{x: 1} in [self.m]`, `true`}, {`{a: nil} == {b: nil}`, `false`},
		{`big == 9007199254740992.0`, `false`}, {`big > 9007199254740992.0`, `true`}, {`uniq([1, 1.0, "1", {a: 1}, {a: 1}])`, `[1,"1",{"a":1}]`},
		{`median([4, 1, 2, 3])`, `2.5`}, {`mean([])`, `null`}, {`min([])`, `null`}, {`3..1`, `[]`},
	})
}

func TestResultsAreNormalAndRepeatable(t *testing.T) {
	check(t, [][2]string{
		{`1..3`, `[1,2,3]`}, {`split("a,b", ",")`, `["a","b"]`}, {`map([7], #index)`, `[0]`}, {`[count([true]), findIndex([1], true)]`, `[1,0]`},
		{`groupBy([1, 2], # > 1)`, `{"false":[1],"true":[2]}`}, {`fromPairs([[1, 2]])`, `{"1":2}`}, {`b"ab"`, `"ab"`},
		{`self.s[1]`, `"é"`}, {`self.s[:2]`, `"hé"`}, {`self.s[9]`, `null`}, {`self.s[indexOf(self.s, "l"):]`, `"llo"`},
		{`::keys({e: 1, d: 1, c: 1, b: 1, a: 1}) | join()`, `"abcde"`}, {`::toJSON({b: "<", a: 1})`, `"{\"a\":1,\"b\":\"<\"}"`},
		{`::fromJSON("9007199254740993")`, `9007199254740993`}, {`::merge({a: {b: 1}}, {a: {c: 2}})`, `{"a":{"b":1,"c":2}}`},
		{`sortBy(1..40, # % 2) == concat(map(1..20, # * 2), map(1..20, # * 2 - 1))`, `true`},
		{`sortBy(1..40, # % 2, "desc")[:3]`, `[1,3,5]`}, {`sortBy([{a: 1}, {}], .a)`, `[{},{"a":1}]`},
		{`sortBy([[3, 1], [2, 0]], sortBy(#, #)[0])`, `[[2,0],[3,1]]`},
		{`sort([1, "a"])`, `! sort: cannot order`}, {`sort([], "up")`, `! sort: the order must be`},
		{`reduce([], #acc + #)`, `! reduce: the list is empty`}, {`filter(self.m, true)`, `! filter: argument 1 must be a list, not a map`},
		{`fromJSON("{} x")`, `! fromJSON: "{} x" is not JSON: more text follows`}, {`fromYAML("[a]: 1")`, `! fromYAML: "[a]: 1" is not YAML`},
		{`"a" matches "(" + ""`, `! matches: "(" is not a regular expression: missing closing )`},
	})
}

func TestVariablesAreNotChanged(t *testing.T) {
	variables := testVariables()
	source := `[sort(self.list), reverse(self.list), concat(self.list[:1], [9]), merge(self, {m: {x: 2}}), map(self.list, omit)]`
	if _, err := evalWith(nil, variables, source); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(variables, testVariables()) {
		t.Errorf("the variables became %v", variables)
	}
}

func TestTimes(t *testing.T) {
	check(t, [][2]string{
		{`::now().Format("15:04 Z07")`, `"12:30 Z"`}, {`duration("1d") == duration("24h")`, `true`},
		{`date("2026-01-01T02:00:00+02:00").Hour()`, `0`}, {`date("2026-01-02")`, `"2026-01-02T00:00:00Z"`},
		{`now().In(timezone("America/New_York")).Format("15:04 MST")`, `"08:30 EDT"`}, {`self.created.Day()`, `1`},
		{`self.created < now()`, `true`}, {`self.created + duration("7d") == now()`, `true`}, {`duration("1h") / duration("40m")`, `1.5`},
		{`duration("1h") * 1.5`, `"1h30m0s"`}, {`duration("1h") / 4`, `"15m0s"`}, {`-duration("1s") < "0s"`, `true`}, {`"1h" + "1h"`, `"1h1h"`},
		{`sum(["1h", "30m"], duration(#))`, `"1h30m0s"`}, {`now().Sub(self.created).Hours()`, `168`}, {`now().Weekday().String()`, `"Sunday"`},
		{`now().Local()`, `! unknown method "Local"`}, {`now().Location`, `! cannot read the field "Location" of a time`},
		{`now().In("Local")`, `! In: "Local" is not a time zone`}, {`now().In("localtime")`, `! In: "localtime" is not a time zone`},
		{`date("2026", "2006", "Local")`, `! date: "Local" is not a time zone`}, {`timezone("")`, `! timezone: "" is not a time zone`},
		{`duration("1w")`, `! duration: "1w" is not a duration`}, {`date("soon")`, `! date: "soon" is not a time`},
		{`self.n.Unix()`, `! Unix: the value before the dot must be a time, not a number`},
		{`now() - date("0001-01-01")`, `! operator -: the times are more than 292 years apart`},
		{`duration("100000d") * 2`, `! operator *: the result does not fit`}, {`now() + 1`, `! operator +: cannot combine a time and a number`},
	})
	if got := show(evalWith(nil, nil, `now()`)); got != "! now: there is no clock here" {
		t.Errorf("with no clock: %s", got)
	}
}

func TestKubernetesFunctions(t *testing.T) {
	versions := `["0.9.0", "1.0.0-2", "1.0.0-10", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta", "1.0.0-alpha-x", "1.0.0-beta.2", "1.0.0-beta.11", "v1", "1.2.0+b", "1.10.0"]`
	check(t, [][2]string{
		{`let l = ` + versions + `; sortBy(reverse(l), semver(#)) == l`, `true`}, {`semver("latest")`, `! semver: "latest" is not a version`},
		{`quantity("1.5Gi")`, `1610612736`}, {`quantity("2000m")`, `2`}, {`quantity("100m")`, `0.1`}, {`quantity(2)`, `2`},
		{`quantity("9007199254740993")`, `9007199254740993`}, {`quantity("1e999999999")`, `! quantity: "1e999999999" is not a quantity`},
		{`selects(nil, {})`, `false`}, {`selects({}, nil)`, `true`}, {`selects({matchLabels: {a: "b"}}, {a: "c"})`, `false`},
		{`selects({a: "b"}, {})`, `! selects: unknown key "a"`}, {`selects("a", self)`, `! selects: argument 2 must be a map of strings`},
		{`knownFields({apiVersion: "v1", kind: "PersistentVolumeClaim", metadata: {annoations: {}, name: null}, spec: {storageClassName: "", resources: {requests: {storage: "1024Mi"}}}})`,
			`{"apiVersion":"v1","kind":"PersistentVolumeClaim","metadata":{},"spec":{"resources":{"requests":{"storage":"1024Mi"}},"storageClassName":""}}`},
		{`knownFields({apiVersion: "batch/v1", kind: "Job", spec: {BackoffLimit: 1, completions: 0}}).spec`, `{"completions":0}`},
		{`knownFields({apiVersion: "example.com/v1", kind: "Job", spec: {a: 1}}).spec`, `{"a":1}`}, {`knownFields(nil)`, `{}`},
		{`knownFields({apiVersion: "apps/v1", kind: "StatefulSet", spec: {replicas: "two"}})`, `! knownFields: not a valid StatefulSet`},
		{`condition(self, "Ready") ?? 1`, `1`}, {`dnsName("a", self.a)`, `! dnsName: argument 2 must be`},
	})
}

func TestNames(t *testing.T) {
	check(t, [][2]string{
		{`values(values)`, `[1,2]`}, {`count(self.list, # >= count)`, `2`}, {`type(type) + type`, `"stringt"`}, {`concat(keys, keys(values))`, `["k","a","b"]`},
		{`let len = 1; len + len("ab")`, `3`}, {`let self = self.n; self`, `3`}, {`[(let big = 1; big), big > 1]`, `[1,true]`},
		{`$env`, `! unknown variable "$env"`}, {`$env.self`, `! unknown variable "$env"`}, {`$0()`, `! unknown function "$0"`},
		{`sortBy([1], $items)`, `! unknown variable "$items"`}, {`let $env = 1; 2`, `! "$env" cannot name a variable`},
		{`::bitnot(1)`, `! unknown function "bitnot"`}, {`self()`, `! unknown function "self"`},
	})
}

func TestFunctionsAreAClosedList(t *testing.T) {
	want := strings.Fields(`abs addressesIn all any ceil concat condition count date dnsName dropKeys duration filter find findIndex findLast
		findLastIndex first flatten float floor formatNumber fromBase64 fromJSON fromPairs fromYAML get groupBy hasPrefix hasSuffix inNetwork indexOf
		int isEmpty isKeyPair join keys knownFields last lastIndexOf len lower map max mean median merge min none now one parseIP quantity randomString reached ready reduce repeat
		replace replacePattern reveal reverse round selects semver sha256 shorten sort sortBy split splitAfter string sum take timezone toBase64 toJSON
		toPairs toYAML trim trimPrefix trimSuffix type uniq unlistedFields upper urlEscape urlPath values verbatim withConditions`)
	if got := Functions(); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

// Every function, method and operator meets every pair of types.
func TestErrorsAreInTheAuthorsTerms(t *testing.T) {
	samples := []string{`nil`, `omit`, `true`, `least`, `most`, `1.5`, `"a"`, `[]`, `[1, "a", nil]`, `[{}]`, `{a: 1}`, `now()`, `duration("1h")`}
	forms := []string{"A[B]", "A[B:]", "-A", "reduce(A, #acc + #, B)", "replace(A, A, A, B)"}
	for _, name := range Functions() {
		forms = append(forms, name+"(A)", name+"(A, B)")
	}
	for name := range methods {
		forms = append(forms, "A."+name+"()", "A."+name+"(B)")
	}
	for name := range union(comparisons, calculations) {
		forms = append(forms, "A "+name+" B")
	}
	placeholder := regexp.MustCompile(`\b[AB]\b`)
	for _, form := range forms {
		template := strings.NewReplacer("<A>", "(%[1]s)", "<B>", "(%[2]s)").Replace(placeholder.ReplaceAllString(strings.ReplaceAll(form, "%", "%%"), "<$0>"))
		for _, a := range samples {
			for _, b := range samples {
				source := fmt.Sprintf(template, a, b)
				result, err := eval(source)
				if err != nil && goJargon.MatchString(err.Error()) {
					t.Fatalf("%s: %v", source, err)
				}
				if normal, _ := value.Normalize(result); !reflect.DeepEqual(normal, result) {
					t.Fatalf("%s: the result %#v is not normal", source, result)
				}
			}
		}
	}
}

func TestScope(t *testing.T) {
	reads := int64(0)
	outer := NewScope(nil).With("a", "outer").WithFunc("self", func() any { reads++; return reads })
	inner := outer.With("a", "inner")
	compiled, err := Compile(`[a, self, tick]`, []string{"a", "self", "tick"})
	if err != nil {
		t.Fatal(err)
	}
	if got := show(compiled.Eval(inner)) + show(compiled.Eval(outer)); got != `["inner",1,null]["outer",2,null]` {
		t.Errorf("got %s", got)
	}
	if _, found := inner.Lookup(""); found {
		t.Error("found a variable with no name")
	}
}

func TestConcurrentEval(t *testing.T) {
	compiled, err := Compile(`let l = map(1..100, # * n); sum(sortBy(l, -#))`, []string{"n"})
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for n := range int64(16) {
		group.Go(func() {
			if got, err := compiled.Eval(NewScope(nil).With("n", n)); got != 5050*n {
				t.Errorf("n = %d gives %v, %v", n, got, err)
			}
		})
	}
	group.Wait()
}

func BenchmarkEval(b *testing.B) {
	for _, source := range []string{`self.m.x`, `self.n > 1 && self.s == "a"`} {
		compiled, err := Compile(source, []string{"self"})
		if err != nil {
			b.Fatal(err)
		}
		scope := NewScope(nil).With("self", testVariables()["self"])
		b.Run(source, func(b *testing.B) {
			for b.Loop() {
				if _, err := compiled.Eval(scope); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestIsEmpty(t *testing.T) {
	check(t, [][2]string{
		{`map(["", [], {}, nothing, nulled], isEmpty(#))`, `[true,true,true,true,true]`},
		{`map([" ", [nil], {a: 1}], isEmpty(#))`, `[false,false,false]`},
		{`isEmpty(0)`, `! isEmpty: the argument must be a list, a map or a string, not a number`},
	})
}

func TestDropKeys(t *testing.T) {
	check(t, [][2]string{
		{`[dropKeys(values, "a"), values]`, `[{"b":2},{"a":1,"b":2}]`},
		{`dropKeys({"80": 1, a: 2, b: 3}, [80, "z"], nothing, "b")`, `{"a":2}`},
		{`dropKeys(nothing, "a")`, `{}`},
		{`dropKeys(values, values)`, `! dropKeys: a map's key must be`},
		{`dropKeys([], "a")`, `! dropKeys: argument 1 must be a map`},
		{`dropKeys(values)`, `! dropKeys takes at least 2`},
	})
}

func TestFormatNumber(t *testing.T) {
	check(t, [][2]string{
		{`map([0, 7, -7, 1234, 0.5, -0.5, -0.4], formatNumber(#, "000"))`, `["000","007","-007","1234","001","-001","000"]`},
		{`map([2, 2.675, 9.999, -0.001, 1e-9], formatNumber(#, "0.00"))`, `["2.00","2.68","10.00","0.00","0.00"]`},
		{`[formatNumber(big, "0.0"), formatNumber(least, "0"), formatNumber(1e21, "0")]`, `["9007199254740993.0","-9223372036854775808","1000000000000000000000"]`},
		{`formatNumber(1, "%d")`, `! formatNumber: the layout must be like`},
		{`formatNumber("1", "0")`, `! formatNumber: argument 1 must be a number`},
	})
}
