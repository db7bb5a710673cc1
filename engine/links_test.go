package engine_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	fenced      = regexp.MustCompile("(?ms)^ *```.*?^ *```$")
	inlineCode  = regexp.MustCompile("`[^`\n]*`")
	link        = regexp.MustCompile(`\[([^\]]*)\]\(([^)\s#]*)(?:#([^)\s]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
	testName    = regexp.MustCompile(`^Test[A-Z]\w*$`)
)

// A link whose text is a test's name must lead to the file that has it.
func TestLinksResolve(t *testing.T) {
	pages, _ := filepath.Glob("../docs/*.md")
	for _, page := range append(pages, "../README.md") {
		prose := inlineCode.ReplaceAllString(fenced.ReplaceAllString(read(t, page), ""), "code")
		for _, found := range link.FindAllStringSubmatch(prose, -1) {
			text, path, anchor := found[1], found[2], found[3]
			if strings.Contains(path, ":") {
				continue
			}
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			switch _, err := os.Stat(target); {
			case err != nil:
				t.Errorf("%s: %s leads to no file", page, found[0])
			case anchor != "" && !slices.Contains(anchors(read(t, target)), anchor):
				t.Errorf("%s: %s leads to no heading", page, found[0])
			case testName.MatchString(text) && !strings.Contains(read(t, target), "\nfunc "+text+"("):
				t.Errorf("%s: %s leads to no such test", page, found[0])
			}
		}
	}
}

func anchors(page string) (all []string) {
	for _, found := range heading.FindAllStringSubmatch(fenced.ReplaceAllString(page, ""), -1) {
		all = append(all, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-"))
	}
	return all
}

func TestEachPromiseHasLimitsAndTests(t *testing.T) {
	promises := strings.Split(read(t, "../docs/promises.md"), "\n## ")[1:]
	if len(promises) == 0 {
		t.Fatal("found no promise")
	}
	for _, promise := range promises {
		if !strings.Contains(promise, "**Limits:**") || !strings.Contains(promise, "**Tests:** [") {
			t.Errorf("%.50q needs its limits and its tests", promise)
		}
	}
}
