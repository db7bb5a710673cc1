// Package bounded refuses files and YAML text that would take too much memory, before they have taken it.
package bounded

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/textfile"
)

const (
	// TextBytes is the most for a workflow's file, and for YAML that a run reads.
	TextBytes = 16 << 20
	// ObjectBytes is the most for a file of objects, which may be all of a cluster's.
	ObjectBytes = 256 << 20
	maxMarks    = 500_000
	// AliasValues is how many values the aliases of one text may add.
	AliasValues = 100_000
	// bytesPerValue is how much text counts as one more value.
	bytesPerValue = 64
)

// ErrAliases is the error for aliases that add more than AliasValues.
var ErrAliases = fmt.Errorf("aliases expand to more than %d values", AliasValues)

// Values is what a key or scalar of this text counts as.
func Values(text string) int { return 1 + len(text)/bytesPerValue }

// ReadFile is os.ReadFile, up to the limit.
func ReadFile(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if len(data) > limit {
		return nil, tooLarge(path, limit)
	}
	return data, err
}

// ReadText is textfile.Read, up to the limit. The name is for the error.
func ReadText(name string, reader io.Reader, limit int) (string, error) {
	limited := &io.LimitedReader{R: reader, N: int64(limit) + 1}
	size := 0
	if file, isFile := reader.(fs.File); isFile {
		if info, err := file.Stat(); err == nil {
			size = int(min(info.Size(), int64(limit)))
		}
	}
	text, err := textfile.Read(limited, size)
	if limited.N == 0 {
		return "", tooLarge(name, limit)
	}
	return text, err
}

func tooLarge(name string, limit int) error {
	return &fs.PathError{Op: "read", Path: name, Err: fmt.Errorf("the file is larger than %d MiB", limit>>20)}
}

// CheckLength counts the marks that may begin a value, since a parser takes hundreds of bytes for each value.
func CheckLength(text string) error {
	if len(text) > TextBytes {
		return fmt.Errorf("the text is larger than %d MiB", TextBytes>>20)
	}
	marks := 0
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? ", "-\t", "?\t"} {
		marks += strings.Count(text, mark)
	}
	if marks > maxMarks {
		return fmt.Errorf("the text has more than %d lines, commas and brackets", maxMarks)
	}
	return nil
}

var anchor, alias = lazyregexp.New(`&[\w-]+(\W|$)`), lazyregexp.New(`\*[\w-]`)

// CheckAliases is for text that goes to a parser which copies what an alias names.
func CheckAliases(text string) error {
	if !strings.Contains(text, "*") || !alias.MatchString(text) || !anchor.MatchString(text) {
		return nil
	}
	counter := aliasCounter{anchored: map[*yaml.Node]int{}}
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errors.New(strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if counter.count(&document); counter.added > AliasValues {
			return ErrAliases
		}
	}
}

type aliasCounter struct {
	anchored map[*yaml.Node]int
	added    int
}

func (c *aliasCounter) count(n *yaml.Node) int {
	if c.added > AliasValues {
		return 0
	}
	if n.Kind == yaml.AliasNode {
		c.added += c.anchored[n.Alias]
		return c.anchored[n.Alias]
	}
	values := Values(n.Value)
	for _, child := range n.Content {
		values += c.count(child)
	}
	if n.Anchor != "" {
		c.anchored[n] = values
	}
	return values
}
