package validate_test

import (
	"cmp"
	"crypto/sha256"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/objectfile"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

var (
	everyKey   = flag.Bool("every-key", false, "misspell every key of the workflows, and not a sample")
	typoSeed   = flag.Uint64("typo-seed", 1, "the seed of the sample and of its typos")
	typoFolder = flag.String("typo-workflows", filepath.Join(root, "workflows"), "the folder of the workflows to misspell")
	typoCRDs   = flag.String("typo-crds", "", "a folder of CRDs to use in place of the outlines in testdata")
)

const sampledTypos = 150

// One key at a time is misspelt, where it is read or where it is defined. It is caught if a finding on that very line
// quotes the right name. The keys of which no checker could know are counted apart: see [mention.excuse].
func TestMisspeltKeysAreCaught(t *testing.T) {
	crds, err := objectfile.ReadCRDs([]string{cmp.Or(*typoCRDs, fixtures)})
	check(t, err)
	if *typoCRDs == "" {
		crds = append(crds, outlinedCRDs(t)...)
	}
	var all []mention
	for _, path := range filesUnder(t, *typoFolder, ".yaml") {
		if filepath.Base(path) == "workflow.yaml" {
			w := readWorkflow(t, filepath.Dir(path), crds)
			if errs, warnings := w.check(t, "", ""); len(errs)+len(warnings) > 0 {
				t.Fatalf("%s is not clean: %v %v", path, errs, warnings)
			}
			all = append(all, w.mentions(t)...)
		}
	}
	if len(all) < 1000 {
		t.Fatalf("found only %d keys", len(all))
	}
	trials := draw(all)
	if t.Logf("the workflows have %d keys", len(all)); !*everyKey {
		trials = trials[:sampledTypos]
	}
	var workers sync.WaitGroup
	for _, share := range lo.Chunk(trials, len(trials)/runtime.GOMAXPROCS(0)+1) {
		workers.Go(func() {
			for _, one := range share {
				one.run(t)
			}
		})
	}
	workers.Wait()

	knowable := lo.Filter(trials, func(one *trial, _ int) bool { return one.excuse == "" })
	for _, one := range trials {
		if !one.caught && (one.excuse == "" || *everyKey) {
			t.Logf("missed %s/%s:%d: %s %q as %q %s", one.in.name, one.file, one.line(), one.role, one.name, one.typo, one.excuse)
		}
	}
	groups := lo.GroupBy(trials, func(one *trial) string { return cmp.Or(one.excuse, string(one.role)) })
	for _, group := range slices.Sorted(maps.Keys(groups)) {
		t.Logf("%s: %s", group, rate(groups[group]))
	}
	t.Logf("all keys: %s", rate(trials))
	t.Logf("keys that a checker can know: %s", rate(knowable))
	// In a sample, the share of all keys would mostly tell how many excused ones were drawn.
	counted := lo.Ternary(*everyKey, trials, knowable)
	if caught := lo.CountBy(counted, func(one *trial) bool { return one.caught }); 100*caught < 95*len(counted) {
		t.Error("fewer than 95% are caught")
	}
	if 4*len(knowable) < 3*len(trials) {
		t.Error("more than a quarter of the keys are excused")
	}
}

type trial struct {
	mention
	typo            string
	caught, isError bool
}

// draw gives each key a typo, and shuffles them. A key's luck depends only on the seed, its file and its name, so that
// an edit of one workflow leaves the rest of the sample as it is.
func draw(all []mention) []*trial {
	seen, ranks := map[string]int{}, map[*trial]uint64{}
	for _, m := range all {
		label := fmt.Sprintln(*typoSeed, m.in.name, m.file, m.name)
		seen[label]++
		random := rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Append(nil, label, seen[label]))))
		ranks[&trial{mention: m, typo: misspell(m.name, random)}] = random.Uint64()
	}
	return slices.SortedFunc(maps.Keys(ranks), func(a, b *trial) int { return cmp.Compare(ranks[a], ranks[b]) })
}

func (one *trial) run(t *testing.T) {
	text := one.in.files[one.file]
	errs, warnings := one.in.check(t, one.file, text[:one.offset]+one.typo+text[one.offset+len(one.name):])
	names := func(d *schema.Diagnostic) bool {
		return d.Start.File == "builtin:w/"+one.file && d.Start.Line == one.line() && strings.Contains(d.Hint, fmt.Sprintf("%q", one.name))
	}
	one.isError = slices.ContainsFunc(errs, names)
	one.caught = one.isError || slices.ContainsFunc(warnings, names)
}

func rate(trials []*trial) string {
	caught := lo.CountBy(trials, func(one *trial) bool { return one.caught })
	return fmt.Sprintf("%d of %d caught (%.1f%%), %d of them as errors", caught, len(trials),
		100*float64(caught)/float64(len(trials)), lo.CountBy(trials, func(one *trial) bool { return one.isError }))
}

// misspell swaps a letter with the next, drops it, doubles it, or hits the key beside it.
func misspell(name string, random *rand.Rand) string {
	const keyboard = "qwertyuiopoasdfghjklkzxcvbnmnQWERTYUIOPOASDFGHJKLKZXCVBNMN"
	for {
		i := random.IntN(len(name))
		key := strings.IndexByte(keyboard, name[i])
		if key < 0 {
			continue
		}
		typos := []string{name[:i] + name[i+1:], name[:i+1] + name[i:], name[:i] + keyboard[key+1:key+2] + name[i+1:]}
		if i+1 < len(name) && strings.IndexByte(keyboard, name[i+1]) >= 0 {
			typos = append(typos, name[:i]+name[i+1:i+2]+name[i:i+1]+name[i+2:])
		}
		if typo := typos[random.IntN(len(typos))]; typo != name && typo != "" {
			return typo
		}
	}
}

// A workflow is the text of each file that one reads, by its path from the folder.
type workflow struct {
	name  string
	files map[string]string
	crds  []map[string]any
}

func readWorkflow(t *testing.T, folder string, crds []map[string]any) *workflow {
	path := filepath.Join(folder, "workflow.yaml")
	from, err := source.Open(path, nil)
	check(t, err)
	snapshot, err := from.Load()
	check(t, err)
	w := &workflow{name: filepath.Base(folder), files: map[string]string{"workflow.yaml": read(t, path)}, crds: crds}
	for _, document := range snapshot.Workflows {
		files, _ := compile.Files(document, options) // A required param is a problem here, but hides no file.
		maps.Copy(w.files, files)
	}
	return w
}

// check validates the workflow with another text for one of its files.
func (w *workflow) check(t *testing.T, file, text string) (errs, warnings []*schema.Diagnostic) {
	folder := fstest.MapFS{}
	for name, original := range w.files {
		folder["w/"+name] = &fstest.MapFile{Data: []byte(lo.Ternary(name == file, text, original)), Mode: os.ModePerm}
	}
	from, err := source.Open("builtin:w", folder)
	var found compile.Findings
	if err == nil {
		found, err = compile.Check(from, options, w.crds)
	}
	if err != nil {
		t.Error(err)
	}
	return found.Problems, found.Warnings
}
