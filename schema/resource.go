package schema

import (
	"fmt"
	"strings"
)

// ParseResource reads a Workflow that has no file, as JSON with each key and item on a line of its own.
// A position in it has the path of a field as its File, and no line. It returns nil if the text is no Workflow.
func ParseResource(indented []byte, problems *Problems) *Workflow {
	source := newSourceFile("the Workflow", yamlText(indented))
	documents, ok := readDocuments(source, problems)
	if !ok || len(documents) != 1 {
		return nil
	}
	if countValues(documents[0]) > maxResourceValues {
		problems.Add(Span{file: source}, "the workflow has more than %d values", maxResourceValues)
		return nil
	}
	paths := make([]string, len(source.lines)+1)
	notePaths(documents[0], "", paths)
	source.paths = paths
	file := &File{}
	if file.add(documents[0], problems); len(file.Workflows) == 0 {
		return nil
	}
	return file.Workflows[0]
}

func notePaths(n *Node, path string, byLine []string) {
	byLine[n.file.position(n.start).Line] = strings.TrimPrefix(path, ".")
	for i, item := range n.Items {
		notePaths(item, fmt.Sprintf("%s[%d]", path, i), byLine)
	}
	for _, entry := range n.Entries {
		step := "." + entry.Key.written
		if strings.ContainsAny(entry.Key.written, ". \n") {
			step = fmt.Sprintf("[%q]", entry.Key.written)
		}
		notePaths(entry.Value, path+step, byLine)
	}
}
