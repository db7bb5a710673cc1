package cli_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
)

// announced tells a service of each colour that a Widget has, and keeps the answer.
const announced = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: announced}
spec:
  params: {url: {}}
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - id: tell
      once: ${{ self.spec.colour }}
      uses: http-request
      with: {method: POST, url: "${{ params.url }}", body: "${{ self.metadata.name }} ${{ self.spec.colour }}", timeLimit: 5m}
    - uses: apply-object
      with:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ self.metadata.name }}"}, data: {answer: "${{ steps.tell.body }}"}}
`

// An echo is a service that answers with the body that it gets. It holds each request whose body ends in a given word.
type echo struct {
	url string

	mu       sync.Mutex
	received map[string]int
	held     map[string]chan struct{}
}

func newEcho(t *testing.T) *echo {
	e := &echo{received: map[string]int{}, held: map[string]chan struct{}{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body shows as a request that is missing.
		_, word, _ := strings.Cut(string(body), " ")
		e.mu.Lock()
		e.received[string(body)]++
		held := e.held[word]
		e.mu.Unlock()
		if held != nil {
			select {
			case <-held:
			case <-r.Context().Done():
			}
		}
		_, _ = w.Write(body)
	}))
	t.Cleanup(server.Close)
	e.url = server.URL
	return e
}

func (e *echo) hold(word string) (release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	held := make(chan struct{})
	e.held[word] = held
	return func() { close(held) }
}

// has is a look for await: whether so many requests have come that end in a word.
func (e *echo) has(word string, want int) func() error {
	return func() error {
		e.mu.Lock()
		defer e.mu.Unlock()
		got := 0
		for body := range e.received {
			if strings.HasSuffix(body, " "+word) {
				got++
			}
		}
		if got < want {
			return fmt.Errorf("%d of %d requests for %s have come", got, want, word)
		}
		return nil
	}
}

func (e *echo) checkNoneRepeated(t *testing.T) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for body, times := range e.received {
		if times > 1 {
			t.Errorf("%q was sent %d times", body, times)
		}
	}
	t.Logf("the service got %d requests", len(e.received))
}

func (w workload) setColour(name, colour string) error {
	return w.apply(fmt.Sprintf(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: %s, namespace: default}, spec: {colour: %s}}`, name, colour))
}

// churn keeps changing the colours of some Widgets, whose requests are answered at once.
func (w workload) churn(widgets int) (stop func()) {
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		pace := time.NewTicker(50 * time.Millisecond)
		defer pace.Stop()
		for n := 0; ctx.Err() == nil; n++ {
			if err := w.setColour(fmt.Sprint("busy", n%widgets), fmt.Sprint("shade", n)); err != nil && ctx.Err() == nil {
				w.t.Error(err)
			}
			<-pace.C
		}
	})
	w.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func TestRollingRestartSendsNoRequestTwice(t *testing.T) {
	t.Parallel()
	const widgets, draining = 18, `waiting for the answers`
	service, w := newEcho(t), newWorkload(t, announced)
	replica := func() *process {
		p := w.run("--param", "url="+service.url, "--shards", "3")
		p.awaitLog(`INF started|`+standingBy, 1)
		return p
	}
	// inFlight gives every Widget a new colour, and holds the requests for that.
	inFlight := func(colour string) (release func()) {
		answer := service.hold(colour)
		inParallel(t, widgets, func(i int) error { return w.setColour(fmt.Sprint("w", i), colour) })
		await(t, w.Done(), service.has(colour, widgets))
		return func() {
			answer()
			for i := range widgets {
				await(t, w.Done(), w.has(configMaps, fmt.Sprint("w", i), fmt.Sprint("w", i, " ", colour), "data", "answer"))
			}
		}
	}
	stopChurn := w.churn(9)
	replicas := []*process{replica()}

	// Two more replicas come, and are handed shards.
	release := inFlight("first")
	replicas = append(replicas, replica(), replica())
	replicas[0].awaitLog(draining, 1)
	release()
	for _, p := range replicas {
		p.awaitLog(`INF started`, 1)
	}

	// Each is replaced as a Deployment would do it: the new one starts before the old one is told to stop.
	for i, old := range replicas {
		drainedBefore := old.logged(draining)
		release = inFlight(fmt.Sprint("round", i))
		replicas[i] = replica()
		check(t, old.cmd.Process.Signal(syscall.SIGTERM))
		old.awaitLog(draining, drainedBefore+1)
		release()
		if code := old.exitCode(); code != 0 {
			t.Errorf("replica %d exited with %d", i, code)
		}
	}
	stopChurn()
	inFlight("last")()
	service.checkNoneRepeated(t)
}

func TestAnotherContextNamespaceRepeatsNothing(t *testing.T) {
	t.Parallel()
	service, w := newEcho(t), newWorkload(t, announced)
	check(t, w.setColour("a", "red"))
	check(t, w.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: other}}`))
	p := w.run("--param", "url="+service.url)
	p.await(w.has(configMaps, "a", "a red", "data", "answer"))
	p.stop()

	config, err := clientcmd.LoadFromFile(w.Kubeconfig())
	check(t, err)
	config.Contexts[config.CurrentContext].Namespace = "other"
	check(t, clientcmd.WriteToFile(*config, w.dir+"/moved"))
	for _, flags := range [][]string{{"--kubeconfig", "moved"}, {"-n", "other"}} {
		p = w.run(append(flags, "--param", "url="+service.url)...)
		const named = `workflow announced with its state in namespace default \(Secret default/flowd.default.announced\).* --state-namespace default`
		if code := p.exitCode(); code != 1 || p.logged(named) == 0 {
			t.Errorf("with %v it exited with %d and said %q", flags, code, read(t, p.stderr))
		}
	}
	p = w.run("--kubeconfig", "moved", "--state-namespace", "default", "--param", "url="+service.url)
	check(t, w.setColour("a", "blue"))
	p.await(w.has(configMaps, "a", "a blue", "data", "answer"))
	p.stop()
	service.checkNoneRepeated(t)

	// Whoever names the namespace means it.
	w.run("--state-namespace", "other", "--param", "url="+service.url).awaitLog(`INF started`, 1)
}
