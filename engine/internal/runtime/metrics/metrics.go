// Package metrics counts what flowd does, for Prometheus. No label holds a subject or any text from a run,
// so the series grow only with the workflows and the kinds of step. A nil *Metrics or *Workflow counts nothing.
package metrics

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const workflowLabel, readyName = "workflow", "flowd_workflow_ready"

// Metrics holds the series of one process.
type Metrics struct {
	process, gauges *prometheus.Registry
	// total is counted beside named, as a sum of counters would fall when a workflow goes.
	named, total                      counters
	queueDepth, subjects, ready, held *prometheus.GaugeVec
	shards                            prometheus.Gauge
}

// counters are the series that only grow.
type counters struct {
	registry                 *prometheus.Registry
	runs, writes, deliveries *prometheus.CounterVec
	steps, lateness          *prometheus.HistogramVec
}

// newCounters puts the first labels before those of each series.
func newCounters(first ...string) counters {
	registry := prometheus.NewRegistry()
	factory := promauto.With(registry)
	by := func(labels ...string) []string { return slices.Concat(first, labels) }
	return counters{
		registry:   registry,
		runs:       factory.NewCounterVec(prometheus.CounterOpts{Name: "flowd_runs_total", Help: "Runs that came to a stop, by how."}, by("kind", "outcome")),
		writes:     factory.NewCounterVec(prometheus.CounterOpts{Name: "flowd_writes_total", Help: "Writes sent to API servers."}, by("verb")),
		deliveries: factory.NewCounterVec(prometheus.CounterOpts{Name: "flowd_deliveries_total", Help: "Requests to webhooks, by how they were answered."}, by("outcome")),
		steps: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "flowd_step_duration_seconds", Help: "Time that a step held a worker.", Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10},
		}, by("step")),
		lateness: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "flowd_tick_lateness_seconds", Help: "Time from a slot to its tick's beginning, jitter included.", Buckets: []float64{.1, 1, 10, 60, 300, 3600},
		}, by()),
	}
}

// New registers flowd's series, and those of the Go runtime and the process.
func New() *Metrics {
	process, gauges := prometheus.NewRegistry(), prometheus.NewRegistry()
	process.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(gauges)
	by := func(labels ...string) []string { return append([]string{workflowLabel}, labels...) }
	return &Metrics{
		process: process, gauges: gauges, named: newCounters(workflowLabel), total: newCounters(),
		queueDepth: factory.NewGaugeVec(prometheus.GaugeOpts{Name: "flowd_queue_depth", Help: "Subjects that wait for a worker."}, by()),
		subjects:   factory.NewGaugeVec(prometheus.GaugeOpts{Name: "flowd_subjects", Help: "This replica's subjects, by state."}, by("state")),
		ready:      factory.NewGaugeVec(prometheus.GaugeOpts{Name: readyName, Help: "0 if the workflow as a whole has a problem, else 1."}, by()),
		held:       factory.NewGaugeVec(prometheus.GaugeOpts{Name: "flowd_deletes_held", Help: "Deletes that wait for an approval."}, by()),
		shards:     factory.NewGauge(prometheus.GaugeOpts{Name: "flowd_shards_held", Help: "Shards whose Lease this replica holds."}),
	}
}

// Handler serves the series of each workflow.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{m.process, m.named.registry, m.gauges}, promhttp.HandlerOpts{})
}

// Totals serves the same metrics for all workflows together, and names none.
func (m *Metrics) Totals() http.Handler {
	return promhttp.HandlerFor(prometheus.Gatherers{m.process, m.total.registry, foldedGauges{m.gauges}}, promhttp.HandlerOpts{})
}

func (m *Metrics) SetShards(held int) {
	if m != nil {
		m.shards.Set(float64(held))
	}
}

// Delivered counts a request to a webhook. The workflow is empty if there is none of that name.
func (m *Metrics) Delivered(workflow, outcome string) {
	if m != nil {
		m.named.deliveries.WithLabelValues(workflow, outcome).Inc()
		m.total.deliveries.WithLabelValues(outcome).Inc()
	}
}

// ExpectDeliveries starts some series at zero. An alert on an increase would miss the first of one that began at one.
func (m *Metrics) ExpectDeliveries(workflow string, outcomes ...string) {
	for _, outcome := range outcomes {
		if m != nil {
			m.named.deliveries.WithLabelValues(workflow, outcome)
			m.total.deliveries.WithLabelValues(outcome)
		}
	}
}

// ForgetDeliveries is apart from Workflow.Forget, as a replica takes deliveries for workflows that it does not run.
func (m *Metrics) ForgetDeliveries(workflow string) {
	if m != nil {
		m.named.deliveries.DeletePartialMatch(prometheus.Labels{workflowLabel: workflow})
	}
}

// A Workflow is one workflow's series.
type Workflow struct {
	all *Metrics
	id  string
}

// Of returns the series of the workflow with this NAMESPACE/NAME.
func (m *Metrics) Of(id string) *Workflow {
	if m == nil {
		return nil
	}
	return &Workflow{m, id}
}

// Ran counts a reconcile or a tick that finished, waits or failed.
func (w *Workflow) Ran(kind, outcome string) {
	if w != nil {
		w.all.named.runs.WithLabelValues(w.id, kind, outcome).Inc()
		w.all.total.runs.WithLabelValues(kind, outcome).Inc()
	}
}

func (w *Workflow) Wrote(method string) {
	if w != nil {
		verb := strings.ToLower(method)
		w.all.named.writes.WithLabelValues(w.id, verb).Inc()
		w.all.total.writes.WithLabelValues(verb).Inc()
	}
}

// TimeStep starts to time a plugin, and returns the function that stops.
func (w *Workflow) TimeStep(plugin string) (done func()) {
	if w == nil {
		return func() {}
	}
	began := time.Now()
	return func() {
		seconds := time.Since(began).Seconds()
		w.all.named.steps.WithLabelValues(w.id, plugin).Observe(seconds)
		w.all.total.steps.WithLabelValues(plugin).Observe(seconds)
	}
}

// Ticked records how long after its slot a tick began.
func (w *Workflow) Ticked(late time.Duration) {
	if w != nil {
		w.all.named.lateness.WithLabelValues(w.id).Observe(late.Seconds())
		w.all.total.lateness.WithLabelValues().Observe(late.Seconds())
	}
}

// Queued records a change in the number of subjects that wait for a worker.
func (w *Workflow) Queued(more int) {
	if w != nil {
		w.all.queueDepth.WithLabelValues(w.id).Add(float64(more))
	}
}

// SetStanding records the workflow's health, summed over this replica's shards.
func (w *Workflow) SetStanding(ready bool, counts workflowstatus.Counts, held int) {
	if w == nil {
		return
	}
	w.all.ready.WithLabelValues(w.id).Set(map[bool]float64{true: 1}[ready])
	w.all.held.WithLabelValues(w.id).Set(float64(held))
	for state, count := range map[workflowstatus.State]int{
		workflowstatus.Ready: counts.Ready, workflowstatus.Waiting: counts.Waiting,
		workflowstatus.Failed: counts.Failed, workflowstatus.Paused: counts.Paused,
	} {
		w.all.subjects.WithLabelValues(w.id, string(state)).Set(float64(count))
	}
}

// Forget drops the series of a workflow that no longer runs here.
func (w *Workflow) Forget() {
	if w == nil {
		return
	}
	m := w.all
	for _, vector := range []interface{ DeletePartialMatch(prometheus.Labels) int }{
		m.named.runs, m.named.writes, m.named.steps, m.named.lateness, m.queueDepth, m.subjects, m.ready, m.held,
	} {
		vector.DeletePartialMatch(prometheus.Labels{workflowLabel: w.id})
	}
}
