package warning

import (
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

func TestAFullLedgerStillTakesANewWarning(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	l := NewLedger(cache.New(nil, log), log, nil)
	hear := func(name, message string) {
		l.Hear(Task{}, Request{Object: kube.Key{Name: name}}, []workflowstatus.Warning{{Message: message}})
	}
	for i := range 2 * mostEntries {
		hear(strconv.Itoa(i), "common")
	}
	hear("other", strings.Repeat("x", 600))
	want := []workflowstatus.Warning{{Message: "common"}, {Message: strings.Repeat("x", 500) + "…"}}
	if !l.Refresh() || !slices.Equal(l.Current(), want) || len(l.entries) != mostEntries {
		t.Errorf("the ledger has %d entries, and shows %v", len(l.entries), l.Current())
	}
}
