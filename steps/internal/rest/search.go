package rest

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"

	"flowd.dev/flowd/engine/step"
)

const mostPages = 100

// Fits reports whether a resource has the fields of Match.
func (r Resource) Fits(live any) bool {
	for name, text := range r.Match {
		if v, _ := step.Field(live, name); Text(v) != text {
			return false
		}
	}
	return true
}

func (r Resource) searchURL() string {
	if r.SearchURL != "" {
		return r.SearchURL
	}
	query := url.Values{}
	for name, text := range r.Match {
		query.Set(name, text)
	}
	if strings.Contains(r.URL, "?") {
		return r.URL + "&" + query.Encode()
	}
	return r.URL + "?" + query.Encode()
}

// search returns the path of the one resource that fits, or "" if the API has shown that there is none. An API may ignore
// the query, so each item is checked here.
func (s Service) search(ctx context.Context) (string, error) {
	listed, fitting := 0, map[string]bool{}
	for target, pages := s.searchURL(), 1; ; pages++ {
		a, err := s.send(ctx, http.MethodGet, target, nil, "")
		if err != nil {
			return "", err
		} else if !a.succeeded() {
			return "", a.failure()
		}
		body, err := a.json(ctx)
		if err != nil {
			return "", err
		}
		items, isList := s.itemsIn(body)
		if !isList {
			return "", a.errorf("cannot tell which list in the reply has the resources; name its field in envelope")
		}
		if err := s.pick(a, items, fitting); err != nil {
			return "", err
		}
		listed += len(items)
		switch target = nextPage(a, body); {
		case len(fitting) > 1:
			return "", a.errorf("%d resources fit match, and flowd cannot tell which is meant; delete the others, or add a field to match", len(fitting))
		case target != "" && pages < mostPages:
		case len(fitting) == 1:
			return slices.Collect(maps.Keys(fitting))[0], nil
		case target != "" || hasMore(body, listed):
			return "", a.errorf("the list goes on, so the resource may be in the rest of it; give a search that narrows it")
		default:
			return "", nil
		}
	}
}

// itemsIn finds the list in a reply: in the envelope, or else the only one.
func (r Resource) itemsIn(body any) ([]any, bool) {
	if items, isList := field(body, r.Envelope).([]any); isList || body == nil {
		return items, true
	}
	fields, _ := body.(map[string]any)
	var lists [][]any
	for _, v := range fields {
		if items, isList := v.([]any); isList {
			lists = append(lists, items)
		}
	}
	if len(lists) != 1 {
		return nil, false
	}
	return lists[0], true
}

// pick adds the path of each item that fits.
func (r Resource) pick(a answer, items []any, fitting map[string]bool) error {
	for _, name := range slices.Sorted(maps.Keys(r.Match)) {
		shows := func(item any) bool { _, has := step.Field(item, name); return has }
		if len(items) > 0 && !slices.ContainsFunc(items, shows) {
			return a.errorf("no item of the list has the field %s, so match could never fit", name)
		}
	}
	for _, item := range items {
		if !r.Fits(item) {
			continue
		}
		path := r.pathOf(Text(field(item, r.IDField)))
		if path == "" {
			return a.errorf("the resource that fits match has no %s; set idField", r.IDField)
		}
		fitting[path] = true
	}
	return nil
}

var (
	nextLink = lazily(`(?i)<([^>]*)>[^<]*;\s*rel="?next\b`)
	// moreKey and totalKey match the fields by which APIs commonly say that a list is one page of several.
	moreKey  = lazily(`(?i)(^|[._])next|^has_?(more|next)|^(is_?)?truncated$|^continu`)
	totalKey = lazily(`(?i)^(total_?(count|items|results|entries|elements|size)?|count)$`)
)

func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// nextPage returns the URL in a Link header or in the field next, or "".
func nextPage(a answer, body any) string {
	link := Text(field(body, "next"))
	if found := nextLink().FindStringSubmatch(strings.Join(a.Header.Values("Link"), ",")); found != nil {
		link = found[1]
	} else if !strings.ContainsAny(link, "/?") {
		return ""
	}
	base, _ := url.Parse(a.url) // A request has just been sent to it.
	next, err := base.Parse(link)
	if err != nil {
		return link // The request fails, and says why.
	}
	return next.String()
}

// hasMore reports whether the fields around a list say that it has more items than were listed.
func hasMore(body any, listed int) bool {
	fields, _ := body.(map[string]any)
	for name, v := range fields {
		total, _ := v.(int64)
		_, isMap := v.(map[string]any)
		set := isMap || !slices.Contains([]string{"", "false", "0"}, Text(v))
		if moreKey().MatchString(name) && set || totalKey().MatchString(name) && total > int64(listed) || hasMore(v, listed) {
			return true
		}
	}
	return false
}
