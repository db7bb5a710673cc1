package progress

import (
	"slices"
	"strings"
)

// rememberedRequests is enough to recognise any `flowd trigger` that may still be delivered again.
const rememberedRequests = 8

// A Choice says which of a subject's timers and onces a `flowd trigger` is for. The zero value picks all.
type Choice struct {
	// ID is that of a cron or a once.
	ID string `json:"id,omitempty"`
	// Items are the keys of the items that it is under, from the outermost loop on.
	Items []string `json:"items,omitempty"`
	// Again picks the onces of the ID that have finished too, and no timer.
	Again bool `json:"again,omitempty"`
}

// picks takes the key of a timer or once, which is its path and then its items.
func (c Choice) picks(key, path string) bool {
	items := ""
	for _, item := range c.Items {
		items += "[" + item + "]"
	}
	return (c.ID == "" && !c.Again || c.ID == path || strings.HasSuffix(path, "/"+c.ID)) &&
		strings.HasPrefix(strings.TrimPrefix(key, path), items)
}

// Request acts on one `flowd trigger`, unless it has before: running timers are to tick, and onces that have ended to
// begin anew. It returns how many there were.
func (p *Progress) Request(request string, choice Choice) (count int) {
	if at := slices.IndexFunc(p.Requests, func(r Request) bool { return r.Name == request }); at >= 0 {
		return p.Requests[at].Count
	}
	for key, timer := range p.Timers {
		if timer.Slots != "" && !choice.Again && choice.picks(key, timer.Cron) {
			timer.Requested = true
			count++
		}
	}
	for key, once := range p.Onces {
		switch {
		case !choice.picks(key, once.Path):
		case once.Failure != nil:
			once.Failure.Anew, once.Restarts = true, 0
			count++
		case choice.Again && once.Firing == nil:
			once.Again = true
			count++
		}
	}
	if count > 0 {
		p.Requests = append(p.Requests[max(0, len(p.Requests)+1-rememberedRequests):], Request{request, count})
	}
	return count
}

// HasOnceDue reports whether some once that has ended is to begin anew.
func (p *Progress) HasOnceDue() bool {
	for _, once := range p.Onces {
		if once.Again || once.Failure != nil && once.Failure.Anew {
			return true
		}
	}
	return false
}
