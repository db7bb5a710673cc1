package cli_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Each tick appends its delivery's id to its subject's list, so one that is lost, doubled or out of order shows.
const appender = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: hook, namespace: default}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: ConfigMap, selector: list}
    - webhook: {secret: hook}
      steps:
        - uses: patch-object
          with:
            apiVersion: v1
            kind: ConfigMap
            name: ${{ self.metadata.name }}
            mergePatch: {data: {ids: "${{ self.data.ids }} ${{ request.id }}"}}
`

// deliver returns the answer's status and text.
func (p *process) deliver(method, path, token, id string, body io.Reader) string {
	request := lo.Must(http.NewRequest(method, "http://"+p.lines("taking webhooks")[0].Address+path, body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Idempotency-Key", id)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer reply.Body.Close()
	return fmt.Sprint(reply.StatusCode, " ", strings.TrimSpace(string(lo.Must(io.ReadAll(reply.Body)))))
}

func TestWebhooksOnSeveralReplicas(t *testing.T) {
	t.Parallel()
	const lists, path = 6, "/hooks/default/hook"
	w := newResources(t)
	check(t, w.apply(`{apiVersion: v1, kind: Secret, metadata: {name: hook, namespace: default}, stringData: {secret: token}}`))
	for i := range lists {
		check(t, w.apply(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: l%d, namespace: default, labels: {list: a}}, data: {ids: ""}}`, i)))
	}
	check(t, w.apply(appender))
	run := func() *process {
		p := w.runResources("--shards", "2", "--webhook-listen", "127.0.0.1:0")
		p.awaitLog(`"msg":"taking webhooks".*\n`, 1)
		return p
	}
	send := func(p *process, id string) string { return p.deliver(http.MethodPost, path, "token", id, nil) }
	replicas := []*process{run(), run()}
	for _, p := range replicas {
		p.await(p.serves("/metrics", "flowd_shards_held 1", `flowd_workflow_ready\{.*\} 1`))
	}
	standby := run()
	replicas = append(replicas, standby)
	for _, p := range replicas {
		p.await(func() error {
			return lo.Validate(strings.HasPrefix(send(p, "first"), "202"), "it does not take the delivery")
		})
	}

	// Three replicas get each delivery at once, and one of them stores it.
	answers := make([]string, 60)
	var sending sync.WaitGroup
	for i := range answers {
		sending.Go(func() { answers[i] = send(replicas[i%3], fmt.Sprint(i/3)) })
	}
	sending.Wait()
	if counts := lo.CountValues(answers); counts["202 accepted"] != 20 || counts["202 accepted before"] != 40 {
		t.Fatalf("the answers were %v", counts)
	}

	// The alert on refusals sees the first one as an increase.
	standby.await(standby.serves("/metrics", `flowd_deliveries_total\{outcome="limited",workflow="default/hook"\} 0`))

	// A stranger learns nothing of which workflows exist.
	for _, c := range []struct {
		method string
		body   func() io.Reader
		want   string
	}{
		{http.MethodPost, func() io.Reader { return nil }, "401 not verified"},
		{http.MethodGet, func() io.Reader { return nil }, "405 send a POST"},
		// Its length is not announced.
		{http.MethodPost, func() io.Reader { return io.MultiReader(strings.NewReader(strings.Repeat("x", 256<<10+1))) }, "413 the body is over 256 KiB"},
	} {
		for _, to := range []string{path, "/hooks/default/none"} {
			if got := standby.deliver(c.method, to, "guess", "", c.body()); got != c.want {
				t.Errorf("%s %s: got %q, want %q", c.method, to, got, c.want)
			}
		}
	}
	standby.await(standby.serves("/metrics", `flowd_deliveries_total\{outcome="unverified",workflow="default/hook"\} \d+`))

	// What has been answered outlasts a kill of every replica.
	if got := send(standby, "last"); got != "202 accepted" {
		t.Fatal(got)
	}
	for _, p := range replicas {
		check(t, p.cmd.Process.Signal(syscall.SIGKILL))
		<-p.done
	}
	heir := run()
	heir.await(func() error {
		inbox, err := statesecret.UpdateInbox(t.Context(), w.client, "default", mark.Workflow{Namespace: "default", Name: "hook"},
			func(inbox *statesecret.Inbox) error {
				return lo.Validate(len(inbox.Waiting) == 0, "some deliveries wait")
			})
		if err == nil && len(inbox.Seen) != 22 {
			t.Fatalf("%d deliveries are remembered", len(inbox.Seen))
		}
		return err
	})
	var order string
	for i := range lists {
		var ids string
		heir.await(func() error {
			ids = value.String(lo.Must(w.client.Get(t.Context(), configMaps, configMaps.Key("default", fmt.Sprint("l", i)))).Content(), "data", "ids")
			return lo.Validate(strings.HasSuffix(ids, " last"), "the list is %q", ids)
		})
		if order = lo.CoalesceOrEmpty(order, ids); ids != order || len(strings.Fields(ids)) != 22 || len(lo.Uniq(strings.Fields(ids))) != 22 {
			t.Errorf("list %d is %q, and the first is %q", i, ids, order)
		}
	}
}
