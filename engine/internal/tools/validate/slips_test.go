package validate_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// Whatever slip is made in a workflow, nothing panics, and each finding has a place in the file.
func TestAnySlipGetsAPlace(t *testing.T) {
	var texts []string
	for _, path := range filesUnder(t, "testdata", ".txtar") {
		for _, s := range samplesIn(txtar.Parse([]byte(read(t, path)))) {
			texts = append(texts, strings.NewReplacer("«", "", "»", "").Replace(string(s.files[0].Data)))
		}
	}
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	slips := []string{"", "", " ", "\n", ".", ":", "-", "#", "?", "é", `"`, "'", "(", ")", "[", "]", "{", "}", "$", "|", " ?? ", "${{ ", " }}", "null", "[0]"}
	for range 2000 {
		text := []rune(texts[random.IntN(len(texts))])
		// The second half has the steps.
		at := len(text)/2 + random.IntN(len(text)/2)
		text = slices.Replace(text, at, min(at+random.IntN(4), len(text)), []rune(slips[random.IntN(len(slips))])...)
		write(t, "w.yaml", string(text))
		lines := strings.Split(string(text), "\n")
		for _, f := range run(nil, "w.yaml").Findings {
			placed := f.Line >= 1 && f.Line <= len(lines) && f.Column >= 1 && f.Column <= len([]rune(lines[f.Line-1]))+1
			if !placed || strings.Contains(f.String(), "%!") || strings.Contains(f.Message, "panic") {
				t.Fatalf("%s\nin:\n%s", f, string(text))
			}
		}
	}
}
