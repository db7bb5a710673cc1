package helm

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"oras.land/oras-go/v2/content"
	"oras.land/oras-go/v2/registry/remote"
	"oras.land/oras-go/v2/registry/remote/auth"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/login"
	"flowd.dev/flowd/steps/internal/web"
)

const (
	maxArchive, maxIndex, maxManifest = 16 << 20, 64 << 20, 1 << 20
	maxRedirects                      = 10
	fetchLimit                        = 2 * time.Minute
)

// A Download is all that fetching a chart depends on.
type Download struct {
	Reference
	// Like has the settings of TLS and the proxy.
	Like web.Request
	// Login goes to the reference's server and, for a registry, to the token service that it names.
	Login     login.Fixed
	PlainHTTP bool
}

// Server is the URL by which the reference's server is reached.
func (d Download) Server() *url.URL {
	server, _ := url.Parse(d.URL) // It has been parsed before.
	if d.IsOCI() && d.PlainHTTP {
		server.Scheme = "http"
	} else if d.IsOCI() {
		server.Scheme = "https"
	}
	return server
}

// Archive fetches the chart. It may be used in [step.Work].
func (d Download) Archive(ctx context.Context, dial step.Dialer) (Source, error) {
	get := (*fetcher).fromRepository
	if d.IsOCI() {
		get = (*fetcher).fromRegistry
	}
	archive, err := d.with(ctx, dial, get)
	if err != nil {
		return nil, fmt.Errorf("fetch %s: %w", d.Reference, err)
	}
	return Source{"": archive}, nil
}

// Text fetches a small file at the URL.
func (d Download) Text(ctx context.Context, dial step.Dialer) (string, error) {
	text, err := d.with(ctx, dial, func(f *fetcher, ctx context.Context) (string, error) { return f.get(ctx, d.Server(), web.BodyLimit) })
	if err != nil {
		return "", fmt.Errorf("fetch %s: %w", d.Reference, err)
	}
	return text, nil
}

type fetcher struct {
	Download
	client *http.Client
}

func (d Download) with(ctx context.Context, dial step.Dialer, get func(*fetcher, context.Context) (string, error)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, fetchLimit)
	defer cancel()
	transport, err := d.Like.Transport(dial, d.Server())
	if err != nil {
		return "", err
	}
	defer transport.CloseIdleConnections()
	text, err := get(&fetcher{d, &http.Client{Transport: transport, CheckRedirect: checkRedirect}}, ctx)
	if err != nil {
		return "", web.Cause(err, fetchLimit)
	}
	return text, nil
}

// checkRedirect is stricter than net/http, which keeps credentials for another port or a subdomain.
func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case len(via) > maxRedirects:
		return fmt.Errorf("more than %d redirects", maxRedirects)
	case via[len(via)-1].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("the server redirects from https to http")
	case !web.SameOrigin(via[0].URL, next.URL) && next.ContentLength > 0:
		return http.ErrUseLastResponse
	case !web.SameOrigin(via[0].URL, next.URL):
		next.Header = http.Header{"User-Agent": {web.UserAgent}}
	}
	return nil
}

func (f *fetcher) get(ctx context.Context, from *url.URL, limit int) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, from.String(), nil)
	if err != nil {
		return "", err
	}
	if request.Header.Set("User-Agent", web.UserAgent); f.Login.Scheme != "" && web.SameOrigin(from, f.Server()) {
		request.Header.Set("Authorization", f.Login.Scheme+" "+f.Login.Credentials)
	}
	response, err := f.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("GET %s: %d %s", from.Path, response.StatusCode, http.StatusText(response.StatusCode))
	}
	return read(ctx, response.Body, limit)
}

// read counts what it keeps.
func read(ctx context.Context, from io.Reader, limit int) (string, error) {
	const chunk = 64 << 10
	var text strings.Builder
	for {
		n, err := io.CopyN(&text, from, chunk)
		switch refusal := step.Keep(ctx, int(n)); {
		case refusal != nil:
			return "", refusal
		case text.Len() > limit:
			return "", fmt.Errorf("the reply is over the limit of %d MiB", limit>>20)
		case errors.Is(err, io.EOF):
			return text.String(), nil
		case err != nil:
			return "", err
		}
	}
}

func (f *fetcher) fromRepository(ctx context.Context) (string, error) {
	if f.Name == "" {
		return f.get(ctx, f.Server(), maxArchive)
	}
	indexURL := f.Server().JoinPath("index.yaml")
	index, err := f.get(ctx, indexURL, maxIndex)
	if err != nil {
		return "", err
	}
	entry, err := findEntry(index, f.Name, f.Version)
	if err = cmp.Or(err, step.Keep(ctx, -len(index))); err != nil {
		return "", err
	}
	location, err := indexURL.Parse(entry.URLs[0])
	switch {
	case err != nil || location.Scheme != "https" && location.Scheme != indexURL.Scheme:
		return "", fmt.Errorf("index.yaml has the chart at %s, which flowd does not follow; give that as chart", entry.URLs[0])
	case web.SameOrigin(location, indexURL):
		location.RawQuery = cmp.Or(location.RawQuery, indexURL.RawQuery)
	}
	archive, err := f.get(ctx, location, maxArchive)
	sum := fmt.Sprintf("%x", sha256.Sum256([]byte(archive)))
	if err == nil && entry.Digest != "" && !strings.EqualFold(strings.TrimPrefix(entry.Digest, "sha256:"), sum) {
		err = fmt.Errorf("the archive has the digest %s, and index.yaml says %s", sum, entry.Digest)
	}
	return archive, err
}

// chartLayers are the media types of a chart's archive, today's and an earlier one.
var chartLayers = []string{"application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip"}

func (f *fetcher) fromRegistry(ctx context.Context) (string, error) {
	server := f.Server()
	repository, err := remote.NewRepository(server.Host + server.Path)
	if err != nil {
		return "", err
	}
	repository.PlainHTTP, repository.MaxMetadataBytes = f.PlainHTTP, maxManifest
	repository.Client = &auth.Client{
		Client: f.client, Header: http.Header{"User-Agent": {web.UserAgent}}, Cache: auth.NewCache(),
		Credential: auth.StaticCredential(server.Host, f.credential()),
	}
	described, body, err := repository.FetchReference(ctx, cmp.Or(f.Digest, f.tag()))
	if err != nil {
		return "", err
	}
	text, err := readVerified(ctx, body, described, maxManifest)
	if err != nil {
		return "", err
	}
	var manifest ocispec.Manifest
	if err := json.Unmarshal([]byte(text), &manifest); err != nil {
		return "", fmt.Errorf("its manifest: %w", err)
	}
	for _, layer := range manifest.Layers {
		if slices.Contains(chartLayers, layer.MediaType) {
			if body, err = repository.Fetch(ctx, layer); err != nil {
				return "", err
			}
			return readVerified(ctx, body, layer, maxArchive)
		}
	}
	return "", errors.New("this is no Helm chart: its manifest has no layer of one")
}

func (f *fetcher) credential() auth.Credential {
	if f.Login.Scheme != "Basic" {
		return auth.Credential{AccessToken: f.Login.Credentials}
	}
	pair, _ := base64.StdEncoding.DecodeString(f.Login.Credentials)
	username, password, _ := strings.Cut(string(pair), ":")
	return auth.Credential{Username: username, Password: password}
}

func readVerified(ctx context.Context, body io.ReadCloser, described ocispec.Descriptor, limit int) (string, error) {
	defer body.Close()
	verifier := content.NewVerifyReader(body, described)
	text, err := read(ctx, verifier, limit)
	if err != nil {
		return "", err
	}
	return text, verifier.Verify()
}
