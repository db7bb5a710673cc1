package rest

import (
	"context"
	"net/http"
	"slices"
	"strings"
)

// SaysNothing is true of the 4xx statuses that are about the client or the moment, and never about a resource.
func SaysNothing(status int) bool {
	return slices.Contains([]int{http.StatusUnauthorized, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests}, status)
}

// saysGone is true of an answer that needs no second opinion.
func (r Resource) saysGone(a answer) bool {
	return slices.Contains(r.Gone, a.Status) || r.Gone == nil && a.Status == http.StatusGone
}

func (r Resource) maySayGone(a answer) bool {
	return r.saysGone(a) || r.Gone == nil && a.Status == http.StatusNotFound
}

// read returns a successful answer to a GET, or nil if the API says that there is no such resource.
//
// A gateway that has lost its route to the API gives 404 too. So a 404 counts only if the API then answers for a path
// above, and after that gives 404 again.
func (s Service) read(ctx context.Context, target string) (*answer, error) {
	a, err := s.send(ctx, http.MethodGet, target, nil, "")
	if err == nil && s.maySayGone(a) && !s.saysGone(a) {
		if err = s.reachAbove(ctx, a); err == nil {
			a, err = s.send(ctx, http.MethodGet, target, nil, "")
		}
	}
	switch {
	case err != nil || s.maySayGone(a):
		return nil, err
	case !a.succeeded():
		return nil, a.failure()
	}
	return &a, nil
}

// reachAbove returns nil if the API answers for a path above the one that gave 404.
func (s Service) reachAbove(ctx context.Context, missing answer) error {
	// HEAD spares the API a long list, but some know only GET.
	for _, method := range []string{http.MethodHead, http.MethodGet} {
		for i, target := range s.above(missing.url) {
			a, err := s.send(ctx, method, target, nil, "")
			if origin, segments, query := parts(target); slices.Contains(redirects, a.Status) && !strings.HasSuffix(segments, "/") {
				a, err = s.send(ctx, method, origin+segments+"/"+query, nil, "")
			}
			switch {
			case err != nil:
				return err
			case a.Status == http.StatusNotFound || a.Status == http.StatusNotImplemented || slices.Contains(redirects, a.Status):
			case a.Status >= http.StatusInternalServerError || SaysNothing(a.Status):
				return a.failure()
			case a.isFromAPI(i == 0):
				return nil
			}
		}
	}
	return missing.errorf("%s; the API answers for no path above it, so this may come from a proxy that has lost the API; "+
		"if it does not, set gone: 404", missing.Describe())
}

// isFromAPI asks more of a path above the collection, since a gateway often has a web site there.
func (a answer) isFromAPI(isCollection bool) bool {
	media := strings.ToLower(a.Header.Get("Content-Type"))
	return strings.Contains(media, "json") || isCollection && (a.Status/100 != 2 || !strings.Contains(media, "html"))
}

// above returns the URLs from a resource's collection up to the connection's own.
func (s Service) above(target string) (urls []string) {
	origin, segments, query := parts(target)
	_, base, _ := parts(s.Base)
	rest, slash := strings.CutSuffix(segments, "/")
	for len(rest) > len(strings.TrimRight(base, "/")) {
		if rest = rest[:strings.LastIndex(rest, "/")]; slash || rest == "" {
			urls = append(urls, origin+rest+"/"+query)
		} else {
			urls = append(urls, origin+rest+query)
		}
	}
	return urls
}
