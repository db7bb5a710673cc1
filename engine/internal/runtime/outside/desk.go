package outside

import (
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// An Office keeps the answers to a workflow's creates until they are stored. The run that asked may never come back for
// one, as when its subject is deleted or flowd stops, and it may hold the only copy of an id. It is safe for concurrent use.
type Office struct {
	Now func() time.Time
	// After calls a function after a pause, as for a back-off. Wake has a subject's tasks run.
	After func(time.Duration, func()) (cancel func())
	Wake  func(subject kube.Key)

	mu    sync.Mutex
	trays map[kube.Key]map[string]*tray
}

// A tray is for the last create of one thing.
type tray struct {
	key      string
	inFlight bool
	news     *delivery
	// cancel is set while the grace of a create with no answer is running, and waited once that is over.
	cancel func()
	waited atomic.Bool
}

// A delivery is a clear answer to a create.
type delivery struct {
	receipt plugin.Receipt
	at      time.Time
	refused bool
}

// A Desk is one subject's part of an Office.
type Desk struct {
	office  *Office
	subject kube.Key
}

func (o *Office) Desk(subject kube.Key) Desk { return Desk{o, subject} }

func (d Desk) wake() { d.office.Wake(d.subject) }

func (d Desk) lock() (trays map[string]*tray, unlock func()) {
	d.office.mu.Lock()
	return d.office.trays[d.subject], d.office.mu.Unlock
}

// put needs the lock. A nil tray removes the one that is there.
func (d Desk) put(name string, t *tray) {
	trays := d.office.trays[d.subject]
	if old := trays[name]; old != nil && old.cancel != nil {
		old.cancel()
	}
	if progress.Put(&trays, name, t); len(trays) == 0 {
		delete(d.office.trays, d.subject)
	} else if d.office.trays == nil {
		d.office.trays = map[kube.Key]map[string]*tray{d.subject: trays}
	} else {
		d.office.trays[d.subject] = trays
	}
}

// begin notes a create. Its result is to be called with the answer, or with nil if there was no clear one.
func (d Desk) begin(name, key string) (finish func(*delivery)) {
	_, unlock := d.lock()
	defer unlock()
	t := &tray{key: key, inFlight: true}
	d.put(name, t)
	return func(news *delivery) {
		now := d.office.Now()
		_, unlock := d.lock()
		defer unlock()
		if t.inFlight = false; news != nil {
			t.news, news.at = news, now
		}
	}
}

func (d Desk) inFlight(name string) bool {
	trays, unlock := d.lock()
	defer unlock()
	return trays[name] != nil && trays[name].inFlight
}

// wait wakes the subject after a pause, unless that has begun already.
func (d Desk) wait(name, key string, pause time.Duration) {
	trays, unlock := d.lock()
	running := trays[name] != nil && trays[name].key == key && trays[name].cancel != nil
	if unlock(); running {
		return
	}
	t := &tray{key: key}
	t.cancel = d.office.After(pause, func() {
		t.waited.Store(true)
		d.wake()
	})
	_, unlock = d.lock()
	defer unlock()
	d.put(name, t)
}

func (d Desk) hasWaited(name, key string) bool {
	trays, unlock := d.lock()
	defer unlock()
	return trays[name] != nil && trays[name].key == key && trays[name].waited.Load()
}

// HasNews reports whether an answer has yet to be stored.
func (d Desk) HasNews() bool {
	trays, unlock := d.lock()
	defer unlock()
	for _, t := range trays {
		if t.news != nil {
			return true
		}
	}
	return false
}

// Deliver puts the answers into the subject's list, which may have them already. Call stored once that has been saved.
func (d Desk) Deliver(things map[string]*progress.Thing, did func(string, *progress.Thing)) (stored func()) {
	trays, unlock := d.lock()
	defer unlock()
	done := map[string]*tray{}
	for name, tray := range trays {
		t := things[name]
		awaited := t != nil && t.Key == tray.key && t.Stage == progress.Asked
		if tray.news != nil || !awaited && !tray.inFlight {
			done[name] = tray
		}
		switch {
		case tray.news == nil || !awaited:
		case tray.news.refused:
			undoCreate(things, name)
		default:
			t.ID = tray.news.receipt.ID
			advance(t, progress.Created, tray.news.receipt, tray.news.at)
			did("created", t)
		}
	}
	return func() {
		trays, unlock := d.lock()
		defer unlock()
		for name, tray := range done {
			if trays[name] == tray {
				d.put(name, nil)
			}
		}
	}
}

// Clear forgets all answers.
func (d Desk) Clear() {
	trays, unlock := d.lock()
	defer unlock()
	for name := range trays {
		d.put(name, nil)
	}
}
