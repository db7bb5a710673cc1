package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/helm"
	"flowd.dev/flowd/steps/internal/login"
)

var renderHelmStep = step.Definition{
	Name:   "render-helm",
	Doc:    "Renders a Helm chart, and runs its hooks for an install or an upgrade.",
	Output: "A list of objects in Helm's order of installing, for `apply-object`.",
	New:    func() step.Step { return &renderHelm{CRDs: "create"} },
}

type renderHelm struct {
	Chart     step.Files     `json:"chart" required:"true" ignore:".helmignore" syntax:"url" doc:"A folder or an archive, relative to this file; or oci://REGISTRY/NAME, https://REPOSITORY/NAME or the URL of an archive."`
	Version   string         `json:"version" nonempty:"true" doc:"The chart's exact version. One from a server needs it, unless its URL gives it."`
	Release   string         `json:"release" required:"true" nonempty:"true" doc:"The release's name."`
	Namespace string         `json:"namespace" nonempty:"true" doc:"The release's namespace. The default is that of self, or self if it is a Namespace, or else the workflow's."`
	Values    map[string]any `json:"values" nulls:"kept" doc:"Values, over the chart's own. A null removes one of those."`
	CRDs      string         `json:"crds" enum:"create,update,skip" doc:"What to do with the chart's crds folder. With create, a CRD that exists is left untouched. None is ever deleted."`
	SkipHooks []string       `json:"skipHooks" doc:"Hooks to do without: events such as pre-delete, names of objects, or all."`
	Auth      *chartAuth     `json:"auth" doc:"Credentials for the chart's server, which are masked wherever flowd reports something."`
	TLS       httpTLS        `json:"tls" doc:"Which servers to trust, and a client certificate."`
	Proxy     secretText     `json:"proxy" doc:"The http, https or socks5 URL of a proxy, with its login if it has one."`
	PlainHTTP bool           `json:"plainHTTP" doc:"Reach an OCI registry by http, and not https."`
}

type chartAuth struct {
	Basic  *basicAuth `json:"basic" oneof:"scheme" doc:"A user name and a password."`
	Bearer secretText `json:"bearer" oneof:"scheme" doc:"A token. Space around it is dropped."`
}

func (renderHelm) Shape() step.Shape { return step.Shape{Output: step.OutputManifests} }

func (s renderHelm) Validate() error {
	if err := helm.CheckName(s.Release); err != nil {
		return err
	}
	if s.Namespace != "" && len(validation.IsDNS1123Label(s.Namespace)) > 0 {
		return fmt.Errorf("%q cannot be the name of a namespace", s.Namespace)
	}
	return s.validateSource()
}

func (s renderHelm) validateSource() error {
	if !s.Chart.IsURL() {
		if s.Auth != nil || s.PlainHTTP {
			return errors.New("auth and plainHTTP are for a chart from a server")
		}
		return nil
	}
	download, err := s.download()
	switch {
	case err != nil:
		return err
	case s.PlainHTTP && !download.IsOCI():
		return errors.New("plainHTTP is for oci://; write http:// instead")
	}
	return s.connection(download.Server().String()).validateSettings()
}

// download has no settings yet.
func (s renderHelm) download() (helm.Download, error) {
	reference, err := helm.ParseReference(s.Chart.Name, s.Version)
	return helm.Download{Reference: reference, PlainHTTP: s.PlainHTTP}, err
}

func (s renderHelm) connection(server string) connection {
	c := connection{URL: server, TLS: s.TLS, Proxy: s.Proxy}
	if s.Auth != nil {
		c.Auth = &httpAuth{Basic: s.Auth.Basic, Bearer: s.Auth.Bearer}
	}
	return c
}

func (s renderHelm) release(namespace string) helm.Release {
	return helm.Release{
		Source: s.Chart.Content, Version: strings.TrimSpace(s.Version), Name: s.Release, Namespace: namespace,
		Values: s.Values, CRDs: s.CRDs, SkipHooks: s.SkipHooks,
	}
}

func (s renderHelm) Needs(n *step.Needs) {
	s.connection("").Needs(n)
	release := s.release(cmp.Or(s.Namespace, n.DefaultNamespace()))
	if !n.Thorough() {
		release.MayNeed(n)
		return
	}
	if s.Chart.IsURL() {
		var err error
		if release.Source, err = s.fetchAhead(n); release.Source == nil {
			n.Doubt(fmt.Sprintf("the chart was not read, so what it looks up and its hooks have no rights: %v", err))
			release.MayNeed(n)
			n.Output([]any{step.Object{"apiVersion": step.Unknown, "kind": step.Unknown, "metadata": map[string]any{"namespace": release.Namespace, "name": step.Unknown}}})
			return
		}
	}
	release.Needs(n)
}

// fetchAhead fetches the chart for a command that has no cluster, and so no Secrets.
func (s renderHelm) fetchAhead(n *step.Needs) (helm.Source, error) {
	if !step.Known(s.Chart.Name + s.Version) {
		return nil, errors.New("its URL or version is computed at run time")
	}
	download, err := s.download()
	if err != nil {
		n.Mistake(err)
	}
	if err != nil || n.Dialer() == nil {
		return nil, errors.New("it was not fetched")
	}
	if step.Known(s.TLS.CA + s.Proxy.Text) {
		download.Like.TLS, download.Like.Identity, download.Like.Proxy = s.TLS.TLS, s.TLS.Identity, s.Proxy.Text
	}
	source, err := download.Archive(context.Background(), n.Dialer())
	if err != nil {
		return nil, fmt.Errorf("%w; put the archive from helm pull beside the workflow, and name that as chart", err)
	}
	return source, nil
}

func (s renderHelm) Run(ctx context.Context, call *step.Call) (_ any, err error) {
	own := textAt(call.Self(), "metadata", "namespace")
	usual := textAt(call.Variable("workflow").(map[string]any), "namespace")
	if call.Self()["apiVersion"] == "v1" && call.Self()["kind"] == "Namespace" {
		usual = textAt(call.Self(), "metadata", "name")
	}
	release := s.release(cmp.Or(s.Namespace, own, usual))
	release.InSelf = release.Namespace == own
	dial := call.Dialer()
	if s.Chart.IsURL() {
		download, err := s.open(ctx, call)
		if err != nil {
			return nil, err
		}
		release.Version = download.Version
		if release.Source, err = step.Outside(ctx, call, step.Work[helm.Source]{
			Request: download, Lasting: true, Do: func(ctx context.Context) (helm.Source, error) { return download.Archive(ctx, dial) },
		}); err != nil {
			return nil, err
		}
	}
	release.Fetch = func(url string) (string, error) {
		download := helm.Download{Reference: helm.Reference{URL: url}}
		return step.Outside(ctx, call, step.Work[string]{
			Request: url, Lasting: true, Do: func(ctx context.Context) (string, error) { return download.Text(ctx, dial) },
		})
	}
	objects, err := release.Objects(ctx, call)
	return asList(objects), err
}

// open reads the Secrets that the download needs.
func (s renderHelm) open(ctx context.Context, call *step.Call) (helm.Download, error) {
	download, _ := s.download() // It has passed Validate.
	opened, err := s.connection(download.Server().String()).open(ctx, call)
	download.Like = opened.like
	download.Login, _ = opened.login.(login.Fixed)
	return download, err
}
