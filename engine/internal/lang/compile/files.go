package compile

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/schema"
)

// files reads the files that a workflow names, and remembers them.
type files struct {
	problems, warnings *schema.Problems
	// opened holds the files that have been read. If frozen is true, it is that of an earlier compile of the workflow,
	// and nothing that is shared may be written to.
	opened  map[mention]source.File
	folders map[mention]source.Folder
	frozen  bool
	parsed  map[string]stepFile
	// texts holds what textNode has given.
	texts map[string]*schema.Node
	// contents holds what the files say, for the digest.
	contents map[string]bool
}

// A mention is a name by which one file refers to another.
type mention struct{ route, name string }

// A stepFile is parsed once, and compiled for each use since the variables differ.
type stepFile struct {
	file source.File
	// StepFile is nil if the file is not one, which has been reported.
	*schema.StepFile
	// values is what each use adds to the workflow.
	values int
}

// open finds a file, and adds it to each finally that is being compiled.
func (fs *files) open(from surroundings, name string) (file source.File, err error) {
	key := mention{from.file.Route(), name}
	file, known := fs.opened[key]
	if !known {
		if file, err = from.file.Open(name); err != nil {
			return file, err
		}
	}
	if !fs.frozen {
		fs.opened[key] = file
	}
	for _, stored := range from.storing {
		stored.Files[file.Route()] = file.Content()
	}
	return file, nil
}

func (fs *files) readSteps(from surroundings, name string) (stepFile, error) {
	file, err := fs.open(from, name)
	if err == nil {
		err = checkRecursion(from.using, file.ID())
	}
	if err != nil {
		return stepFile{}, err
	}
	parsed, known := fs.parsed[file.ID()]
	if !known {
		if parsed.StepFile = file.Parse(fs.problems); parsed.StepFile != nil {
			parsed.Node.Warn(fs.warnings)
			encoded, _ := value.ToJSON(parsed.Node.Plain()) // Plain values always encode.
			fs.contents[name+"\x00"+encoded] = true
			parsed.values = valuesIn(parsed.Node) - valuesIn(parsed.Functions)
		}
		fs.parsed[file.ID()] = parsed
	}
	// Links can lead to one file by several routes, and each use keeps its own.
	parsed.file = file
	return parsed, nil
}

func checkRecursion(using []string, id string) error {
	i := slices.Index(using, id)
	if i < 0 && len(using) >= maxFileDepth {
		return fmt.Errorf("files use one another more than %d levels deep", maxFileDepth)
	}
	if i < 0 {
		return nil
	}
	circle := lo.Map(using[i:], func(file string, _ int) string { return path.Base(file) })
	return fmt.Errorf("a file cannot use itself: %s uses %s", strings.Join(circle, " uses "), circle[0])
}

// enter gives the surroundings of what is written in a file.
func (s surroundings) enter(file source.File) surroundings {
	s.file, s.using = file, append(slices.Clip(s.using), file.ID())
	return s
}

// readText reads a file that an input names.
func (fs *files) readText(from surroundings, name string) (string, error) {
	file, err := fs.open(from, name)
	if err != nil {
		return "", err
	}
	if fs.frozen {
		// Text writes to the snapshot, which other workflows share.
		return file.Content(), nil
	}
	text, err := file.Text()
	fs.contents[name+"\x00"+text] = true
	return text, err
}

// readFolder reads a folder, or a file of any sort, that an input names.
func (fs *files) readFolder(from surroundings, name, ignoreFile string) (_ source.Folder, err error) {
	key := mention{from.file.Route(), name}
	folder, known := fs.folders[key]
	if !known {
		if folder, err = from.file.OpenFolder(name, ignoreFile); err != nil {
			return folder, err
		}
	}
	if !fs.frozen {
		fs.folders[key] = folder
		for inside, bytes := range folder.Content {
			fs.contents[name+"\x00"+inside+"\x00"+value.Hash(bytes)] = true
		}
	}
	for _, stored := range from.storing {
		maps.Copy(stored.Files, folder.Texts())
	}
	return folder, nil
}

// textNode returns a file that readText has read, as a string with a place. Each use gets the same one.
func (fs *files) textNode(from surroundings, name string) *schema.Node {
	file := fs.opened[mention{from.file.Route(), name}]
	if fs.texts[file.ID()] == nil {
		fs.texts[file.ID()] = file.Node()
	}
	return fs.texts[file.ID()]
}
