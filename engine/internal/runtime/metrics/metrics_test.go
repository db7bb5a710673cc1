package metrics

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

func TestTotalsNameNoWorkflowAndNeverFall(t *testing.T) {
	m := New()
	for _, id := range []string{"shop/ready", "shop/broken", "shop/gone"} {
		w := m.Of(id)
		w.Ran("tick", "failed")
		w.Wrote(http.MethodPatch)
		w.TimeStep("fail")()
		w.Ticked(time.Second)
		w.Queued(2)
		w.SetStanding(id != "shop/broken", workflowstatus.Counts{Ready: 3, Failed: 1}, 5)
	}
	m.Of("shop/gone").Forget()
	text := scrape(m.Totals())
	for _, want := range []string{
		`flowd_runs_total{kind="tick",outcome="failed"} 3`, `flowd_writes_total{verb="patch"} 3`,
		`flowd_step_duration_seconds_count{step="fail"} 3`, `flowd_tick_lateness_seconds_count 3`,
		`flowd_queue_depth 4`, `flowd_subjects{state="ready"} 6`, `flowd_subjects{state="failed"} 2`,
		`flowd_deletes_held 10`, `flowd_workflow_ready 0`, `flowd_shards_held 0`,
	} {
		if !strings.Contains(text, "\n"+want+"\n") {
			t.Errorf("there is no %s", want)
		}
	}
	if t.Failed() || strings.Contains(text, "shop") {
		t.Errorf("got:\n%s", text)
	}
	if named := scrape(m.Handler()); !strings.Contains(named, `flowd_queue_depth{workflow="shop/ready"} 2`) {
		t.Errorf("after the totals, the named series are:\n%s", named)
	}
}

func scrape(handler http.Handler) string {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return reply.Body.String()
}
