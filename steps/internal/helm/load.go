// Package helm renders charts with Helm's own library, as a part of a run: it fetches them, holds them to the run's
// limits, keeps what they draw by chance, and runs their hooks.
package helm

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"flowd.dev/flowd/steps/internal/gotemplate"
)

const (
	// maxUnpacked counts the archives of subcharts too.
	maxUnpacked = 32 << 20
	// maxCharts counts each alias of a subchart, and maxDepth is that of subcharts within one another.
	maxCharts, maxDepth = 500, 10
)

var errUnpacked = fmt.Errorf("the chart unpacks to more than %d MiB", maxUnpacked>>20)

// A Source is a chart's files by their paths, or its archive under the empty path.
type Source map[string]string

// A loaded chart is for one rendering, since Helm changes it.
type loaded struct {
	*chart.Chart
	files []*archive.BufferedFile
	// room is how many more bytes archives may unpack to.
	room  int64
	guard *gotemplate.Guard
}

// load must be called within the guard's Do. The version may be empty.
func (s Source) load(guard *gotemplate.Guard, version string) (_ *loaded, err error) {
	silenceWarnings()
	l := &loaded{room: maxUnpacked, guard: guard}
	for _, name := range slices.Sorted(maps.Keys(s)) {
		guard.Charge(float64(len(s[name])), float64(len(s[name])))
		if name == "" {
			err = l.unpack("", []byte(s[name]))
		} else if !strings.HasPrefix(name, "templates/.") {
			err = l.add(name, []byte(strings.TrimPrefix(s[name], "\ufeff")))
		}
		if err != nil {
			return nil, err
		}
	}
	if l.Chart, err = loader.LoadFiles(l.files); err != nil {
		return nil, err
	}
	switch found := l.Metadata.Version; {
	case l.Metadata.Type == "library":
		return nil, fmt.Errorf("%s is a library chart, which only other charts can use", l.Name())
	case version != "" && strings.TrimPrefix(version, "v") != strings.TrimPrefix(found, "v"):
		return nil, fmt.Errorf("the chart has version %s, and not %s", found, version)
	}
	if countCharts(l.Chart) > maxCharts {
		return nil, fmt.Errorf("the chart has more than %d subcharts, counting each alias", maxCharts)
	}
	if missing := missingDependencies(l.Chart); len(missing) > 0 {
		return nil, fmt.Errorf("its Chart.yaml names %s, which charts/ does not hold; run helm dependency build", strings.Join(missing, ", "))
	}
	return l, nil
}

// parsedFiles are those that Helm reads as YAML.
var parsedFiles = []string{"Chart.yaml", "Chart.lock", "values.yaml", "requirements.yaml", "requirements.lock"}

// add unpacks the archive of a subchart itself, since Helm would do so with no limit on them all.
func (l *loaded) add(name string, data []byte) error {
	parts, depth := strings.Split(name, "/"), 0
	for ; len(parts) > 2 && parts[0] == "charts"; parts = parts[2:] {
		depth++
	}
	switch {
	case depth > maxDepth:
		return fmt.Errorf("subcharts are nested more than %d levels deep", maxDepth)
	case len(parts) == 2 && parts[0] == "charts" && path.Ext(name) == ".tgz" && !strings.ContainsAny(parts[1][:1], "_."):
		return l.unpack(name+".unpacked/", data)
	case depth > 0 && slices.ContainsFunc(strings.Split(name, "/")[:2*depth], func(dir string) bool { return path.Ext(dir) == ".tgz" }):
		return fmt.Errorf("%s is in a folder that is named as an archive", name)
	case len(parts) == 1 && slices.Contains(parsedFiles, parts[0]):
		l.guard.ChargeParsing(string(data))
	}
	l.files = append(l.files, &archive.BufferedFile{Name: name, Data: data})
	return nil
}

func (l *loaded) unpack(into string, data []byte) error {
	err := l.measure(data)
	var files []*archive.BufferedFile
	if err == nil {
		files, err = archive.LoadArchiveFiles(bytes.NewReader(data))
	}
	if errors.Is(err, errUnpacked) {
		return err
	} else if err != nil {
		return fmt.Errorf("%s is no chart's archive, as helm package makes: %w", cmp.Or(strings.TrimSuffix(into, ".unpacked/"), "the file"), err)
	}
	for _, file := range files {
		if err := l.add(into+file.Name, file.Data); err != nil {
			return err
		}
	}
	return nil
}

// measure charges for an archive before any of it is kept.
func (l *loaded) measure(data []byte) error {
	const entryBytes, byteSteps = 1024, 15
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err != nil {
		return err
	}
	limited := &io.LimitedReader{R: unzipped, N: l.room}
	for entries := tar.NewReader(limited); ; {
		before := limited.N
		header, err := entries.Next()
		l.guard.Charge(byteSteps*float64(before-limited.N), 0)
		switch {
		case limited.N <= 0:
			return errUnpacked
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
		// A sparse file is larger than its part of the stream.
		if l.room -= entryBytes + min(header.Size, maxUnpacked) + int64(len(header.Name)); l.room < 0 {
			return errUnpacked
		}
		l.guard.Charge(0, float64(entryBytes+2*header.Size))
	}
}

func missingDependencies(c *chart.Chart) (missing []string) {
	for _, wanted := range c.Metadata.Dependencies {
		if !slices.ContainsFunc(c.Dependencies(), func(sub *chart.Chart) bool { return sub.Name() == wanted.Name }) {
			missing = append(missing, wanted.Name)
		}
	}
	return lo.Uniq(missing)
}

// usesOf counts the times that a chart has one of its subcharts rendered, at most.
func usesOf(sub *chart.Chart) float64 {
	return max(1, float64(lo.CountBy(sub.Parent().Metadata.Dependencies, func(d *chart.Dependency) bool { return d.Name == sub.Name() })))
}

// countCharts also puts the subcharts in order, which Helm takes from a map.
func countCharts(c *chart.Chart) float64 {
	if len(c.Dependencies()) > maxCharts {
		return maxCharts + 1
	}
	slices.SortFunc(c.Dependencies(), func(a, b *chart.Chart) int {
		return cmp.Or(cmp.Compare(a.Name(), b.Name()), cmp.Compare(a.Metadata.Version, b.Metadata.Version))
	})
	return 1 + lo.SumBy(c.Dependencies(), func(sub *chart.Chart) float64 { return usesOf(sub) * countCharts(sub) })
}

// eachChart visits a chart and its subcharts, with the path of each in the values.
func eachChart(c *chart.Chart, at []string, visit func(c *chart.Chart, at []string)) {
	visit(c, at)
	for _, sub := range c.Dependencies() {
		eachChart(sub, append(slices.Clip(at), sub.Name()), visit)
	}
}

// mentions reports whether one file has all of the words.
func (l *loaded) mentions(words ...string) bool {
	return slices.ContainsFunc(l.files, func(file *archive.BufferedFile) bool {
		l.guard.Charge(float64(len(words)*len(file.Data)), 0)
		return lo.EveryBy(words, func(word string) bool { return bytes.Contains(file.Data, []byte(word)) })
	})
}

// digest is the same for a chart however it is packed, and wherever it comes from.
func (l *loaded) digest(values string) string {
	sums := lo.Map(l.files, func(file *archive.BufferedFile, _ int) string {
		return fmt.Sprintf("%x %s", sha256.Sum256(file.Data), file.Name)
	})
	slices.Sort(sums)
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(append(sums, values), "\n"))))
}
