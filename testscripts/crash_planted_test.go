package testscripts

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/engine/scripttest"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps"
)

// plantedSteps work until flowd crashes or restarts.
var plantedSteps = []step.Definition{
	{Name: "example.com/count", Doc: "Adds one, without remembering its plan.", New: func() step.Step { return &counts{} }},
	{Name: "example.com/create-at-random", Doc: "Creates an object, without remembering its name.", New: func() step.Step { return &createsAtRandom{} }},
	{Name: "example.com/post-without-key", Doc: "Sends a request that cannot be told from a new one.", New: func() step.Step { return &postsWithoutKey{} }},
	{Name: "example.com/stamp", Doc: "Writes what is new at each start of flowd.", New: func() step.Step { return &stamps{} }},
}

type counts struct{}

func (counts) Run(ctx context.Context, call *step.Call) (any, error) {
	live, err := call.Read(ctx, step.Address{APIVersion: "v1", Kind: "ConfigMap", Name: "counter"})
	if err != nil {
		return nil, err
	}
	text, _ := step.Field(live, "data", "count")
	count, _ := strconv.Atoi(fmt.Sprint(text))
	return call.Patch(ctx, live, map[string]any{"data": map[string]any{"count": strconv.Itoa(count + 1)}})
}

type createsAtRandom struct{}

func (createsAtRandom) Run(ctx context.Context, call *step.Call) (any, error) {
	metadata := map[string]any{"namespace": "default", "name": "copy-" + strings.ToLower(rand.Text())}
	return call.Create(ctx, step.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

type postsWithoutKey struct {
	URL string `json:"url" doc:"Where to send it."`
}

func (p postsWithoutKey) Run(ctx context.Context, call *step.Call) (any, error) {
	client := http.Client{Transport: &http.Transport{DialContext: call.Dialer(), DisableKeepAlives: true}}
	return step.Outside(ctx, call, step.Work[int]{Request: p.URL, Changes: true, Do: func(ctx context.Context) (int, error) {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.URL, strings.NewReader("one"))
		if err != nil {
			return 0, err
		}
		reply, err := client.Do(request)
		if err != nil {
			return 0, err
		}
		return reply.StatusCode, reply.Body.Close()
	}})
}

type stamps struct{}

// Run recognizes a restart by the cache, which then has each object at another address.
func (stamps) Run(ctx context.Context, call *step.Call) (any, error) {
	anchor, err := call.Read(ctx, step.Address{APIVersion: "v1", Kind: "Namespace", Name: "default"})
	if err != nil {
		return nil, err
	}
	stamp, _ := stampsByAddress.LoadOrStore(fmt.Sprintf("%p", anchor), [2]any{anchor, rand.Text()})
	return call.Patch(ctx, call.Self(), map[string]any{"data": map[string]any{"stamp": stamp.([2]any)[1]}})
}

// stampsByAddress keeps each object that it is keyed by, so that no address is used again.
var stampsByAddress sync.Map

// complaints takes the errors of a test that is meant to fail.
type complaints struct {
	testing.TB
	text string
}

func (c *complaints) Errorf(format string, args ...any) { c.text += fmt.Sprintf(format, args...) }

func TestCrashTestFindsPlantedFaults(t *testing.T) {
	params := parallelParams(t, cli.Options{Steps: append(steps.Builtin(), plantedSteps...)})
	for script, test := range map[string]struct {
		options scripttest.CrashOptions
		want    []string
	}{
		"sound": {options: scripttest.CrashOptions{Sample: 1}},
		"forgets-its-plan": {scripttest.CrashOptions{At: []string{"after patch ConfigMap default/counter at line 3"}}, []string{
			`flowd was killed after patch ConfigMap default/counter at line 3\nConfigMap default/counter ends differently:\n  - data.count: 1\n  \+ data.count: 2\n`,
			`To replay it, set CrashOptions.At to \["[^"]+"\]`,
		}},
		"doubles-and-leaks": {
			scripttest.CrashOptions{At: []string{"after apply ConfigMap default/copy-* at line 3", "after POST API/orders at line 3"}},
			[]string{
				`ConfigMap default/copy-\w+ is left over`, `ConfigMap default/copy-\* was created 2 times, and once without a crash`,
				`POST API/orders one, with no Idempotency-Key, was sent 2 times, and once without a crash`,
			},
		},
		"key-is-ignored": {scripttest.CrashOptions{At: []string{"after POST API/users at line 4"}}, []string{
			`API/users/2 is left over`, `API/users/\* was created once, and 0 times without a crash`,
		}},
		"writes-at-start": {want: []string{`writes-at-start.txtar:4: flowd had settled before this line, but after a restart it wrote:\s+patch ConfigMap default/subject`}},
	} {
		t.Run(script, func(t *testing.T) {
			t.Parallel()
			got := &complaints{TB: t}
			scripttest.Crash(got, params, "testdata/crash/"+script+".txtar", test.options)
			if test.want == nil && got.text != "" {
				t.Error(got.text)
			}
			for _, pattern := range test.want {
				if !regexp.MustCompile(pattern).MatchString(got.text) {
					t.Errorf("nothing matches %s in:\n%s", pattern, got.text)
				}
			}
		})
	}
}
