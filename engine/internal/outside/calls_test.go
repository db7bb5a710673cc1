package outside

import (
	"context"
	"testing"
	"time"
)

func TestOnlyAnUnusedAnswerIsNews(t *testing.T) {
	calls, now := Calls{Pool: &Pool{}, Wake: func() {}}, time.Now()
	answer := func(place string) {
		calls.Start(place, "request", now, true, func(context.Context) (any, error) { return place, nil })
		calls.Pool.Wait()
	}
	answer("first")
	if !calls.TakeNews() || calls.TakeNews() {
		t.Error("an answer must be news exactly once")
	}
	answer("second")
	if result, _, _ := calls.Result("second", "request", now); result != "second" || calls.TakeNews() {
		t.Errorf("the answer %v, which the run in progress has used, must not start another", result)
	}
}
