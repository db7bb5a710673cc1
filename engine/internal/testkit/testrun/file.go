package testrun

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/textfile"
)

// A scriptFile is a user's script, and the changes that an update has for it.
type scriptFile struct {
	path, folder string
	archive      *txtar.Archive
	// working is a copy with plain newlines, which testscript runs, and rewrites for cmp.
	working string
	// staged holds new texts: of the script's own files by name, and of others by absolute path.
	staged map[string]string
}

var (
	commandLine = lazyregexp.New(`(?m)^[ \t]*[^#\s]`)
	// txtar panics on namelessMarker.
	namelessMarker = lazyregexp.New(`(?m)^-- --$`)
	paddedMarker   = lazyregexp.New(`(?m)^(-- .* --)[ \t]+$`)
)

// cleaned gives a script plain newlines, and drops spaces after a file's marker, which would hide the file.
func cleaned(data []byte) []byte {
	return []byte(paddedMarker.ReplaceAllString(strings.ReplaceAll(textfile.Decode(data), "\r", "\n"), "$1"))
}

func openScript(path, working string) (*scriptFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if data = cleaned(data); namelessMarker.Match(data) {
		return nil, fmt.Errorf("%s has the line -- --, which names no file", path)
	}
	f := &scriptFile{path: path, archive: txtar.Parse(data), working: working, staged: map[string]string{}}
	if !commandLine.Match(f.archive.Comment) {
		return nil, fmt.Errorf("%s has no commands; they go before the first line of the form -- FILE --", path)
	}
	for i, file := range f.archive.Files {
		if f.index(file.Name) != i {
			return nil, fmt.Errorf("%s holds %s twice", path, file.Name)
		}
	}
	if f.folder, err = filepath.Abs(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return f, os.WriteFile(working, data, 0o600)
}

// run runs the working copy, and returns a log that names the script as the user did.
func (f *scriptFile) run(params testscript.Params, verbose bool) (Outcome, string) {
	params.Dir, params.Files = "", []string{f.working}
	t := &recorder{outcome: Passed, verbose: verbose}
	t.Run("", func(t testscript.T) { testscript.RunT(t, params) })
	return t.outcome, strings.NewReplacer(f.working+" updated\n", "", f.working, f.path).Replace(t.log.String())
}

func (f *scriptFile) index(name string) int {
	return slices.IndexFunc(f.archive.Files, func(file txtar.File) bool { return filepath.Clean(file.Name) == filepath.Clean(name) })
}

func (f *scriptFile) stage(name, text string) error {
	switch {
	case filepath.IsAbs(name):
	case f.index(name) < 0:
		return fmt.Errorf("%s was made while the script ran", name)
	case txtar.NeedsQuote([]byte(text)):
		return fmt.Errorf("%s would have a line of the form -- FILE --; keep it beside the script instead", name)
	}
	f.staged[name] = text
	return nil
}

// save writes the files that have changed, and returns their names.
func (f *scriptFile) save() (updated []string, err error) {
	after, err := txtar.ParseFile(f.working)
	if err != nil {
		return nil, err
	}
	for i, file := range after.Files {
		if text, ok := f.staged[filepath.Clean(file.Name)]; ok {
			after.Files[i].Data = []byte(text)
		}
		if !bytes.Equal(after.Files[i].Data, f.archive.Files[i].Data) {
			updated = append(updated, file.Name)
		}
	}
	if updated != nil {
		if now, err := os.ReadFile(f.path); err == nil && !bytes.Equal(txtar.Format(txtar.Parse(cleaned(now))), txtar.Format(f.archive)) {
			return nil, fmt.Errorf("%s was edited while it ran, so it is not updated", f.path)
		}
		if err := overwrite(f.path, string(txtar.Format(after))); err != nil {
			return nil, err
		}
	}
	for _, path := range slices.Sorted(maps.Keys(f.staged)) {
		if !filepath.IsAbs(path) {
			continue
		}
		if err := overwrite(path, f.staged[path]); err != nil {
			return updated, err
		}
		name, _ := filepath.Rel(f.folder, path) // Both are absolute.
		updated = append(updated, name)
	}
	return updated, nil
}

// overwrite keeps a file's line endings, so that version control shows only what changed.
func overwrite(path, text string) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Contains(old, []byte("\r\n")) {
		text = strings.ReplaceAll(text, "\n", "\r\n")
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// A recorder stands in for testing.T, for one script.
type recorder struct {
	verbose bool
	outcome Outcome
	log     strings.Builder
}

// Run gives f a goroutine, for FailNow and Skip to end.
func (r *recorder) Run(_ string, f func(testscript.T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			// testscript panics on a condition that needs go test, such as [short].
			if cause := recover(); cause != nil {
				r.outcome = Failed
				r.Log("FAIL: ", cause)
			}
		}()
		f(r)
	}()
	<-done
}

// environment matches the list of variables with which testscript opens a verbose log.
var environment = lazyregexp.New(`\AWORK=.*\n(.+\n)*\n`)

func (r *recorder) Log(args ...any) {
	if text := strings.TrimRight(environment.ReplaceAllString(fmt.Sprint(args...), ""), "\n"); text != "" {
		r.log.WriteString(text + "\n")
	}
}

func (r *recorder) Skip(args ...any) {
	r.Log(args...)
	r.outcome = Skipped
	runtime.Goexit()
}

func (r *recorder) Fatal(args ...any) {
	r.Log(args...)
	r.FailNow()
}

func (r *recorder) FailNow() {
	r.outcome = Failed
	runtime.Goexit()
}

func (r *recorder) Parallel()     {}
func (r *recorder) Verbose() bool { return r.verbose }
