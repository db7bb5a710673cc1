package helm

import (
	"errors"
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/Masterminds/semver/v3"
)

// A Reference names one version of a chart on a server.
type Reference struct {
	// URL is that of an archive, of a repository with an index.yaml, or with the scheme oci of a registry's repository.
	URL string
	// Name is set for a repository with an index.
	Name string
	// Version may be empty for an archive, and beside a Digest.
	Version, Digest string
}

// ParseReference takes a URL, and a version that may be empty if the URL has one. Its error does not quote the URL,
// which may hold a token.
func ParseReference(text, version string) (Reference, error) {
	parsed, err := url.Parse(strings.TrimSpace(text))
	if err != nil || parsed.Hostname() == "" || parsed.Scheme != "oci" && parsed.Scheme != "http" && parsed.Scheme != "https" {
		return Reference{}, errors.New("chart must be a path, or a valid URL that begins with oci://, https:// or http:// and a host")
	}
	if parsed.User != nil {
		return Reference{}, errors.New("chart cannot hold a login; give that under auth")
	}
	r := Reference{Version: strings.TrimSpace(version)}
	parsed.Path, parsed.RawPath, parsed.Fragment = strings.TrimSuffix(parsed.Path, "/"), "", ""
	isArchive := parsed.Scheme != "oci" && (strings.HasSuffix(parsed.Path, ".tgz") || strings.HasSuffix(parsed.Path, ".tar.gz"))
	switch {
	case parsed.Path == "":
		return r, errors.New("chart must end in the chart's name, or in that of its archive")
	case parsed.Scheme == "oci":
		var tag string
		parsed.Path, r.Digest, _ = strings.Cut(parsed.Path, "@")
		// A tag cannot hold a plus sign, so Helm writes an underscore.
		if parsed.Path, tag, _ = strings.Cut(parsed.Path, ":"); tag != "" && r.Version != "" && tag != r.tag() && tag != r.Version {
			return r, fmt.Errorf("chart has the tag %s, and version is %s", tag, r.Version)
		} else if tag != "" {
			r.Version = strings.ReplaceAll(tag, "_", "+")
		}
	case !isArchive:
		parsed.Path, r.Name = path.Split(parsed.Path)
	}
	r.URL = parsed.String()
	if r.Version == "" && (isArchive || r.Digest != "") {
		return r, nil
	}
	// With a range or a tag such as latest, a restart could be an upgrade that nobody asked for.
	if _, err := semver.StrictNewVersion(strings.TrimPrefix(r.Version, "v")); err != nil {
		return r, fmt.Errorf("a chart from a server needs one exact version, such as 1.2.3, and version is %q", r.Version)
	}
	return r, nil
}

func (r Reference) tag() string { return strings.ReplaceAll(r.Version, "+", "_") }

// IsOCI reports whether the chart is in a registry.
func (r Reference) IsOCI() bool { return strings.HasPrefix(r.URL, "oci:") }

// String leaves out the query, which may hold a token.
func (r Reference) String() string {
	location, _, _ := strings.Cut(r.URL, "?")
	return strings.TrimSpace(location + r.Name + " " + r.Version)
}
