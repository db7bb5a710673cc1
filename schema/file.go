package schema

import (
	"fmt"
	"reflect"
	"strings"

	"flowd.dev/flowd/internal/spelling"
)

// A File is the documents of one file, by kind.
type File struct {
	// Workflows may be partly filled in if there were problems.
	Workflows []*Workflow
	// CRDs are CustomResourceDefinitions, as kubectl reads them.
	CRDs []map[string]any
	// Others counts the documents that are neither. Each of them is a problem.
	Others int
}

// Parse reads a file of YAML or JSON documents, which diagnostics call name. It returns nil if the file is not YAML.
func Parse(name string, data []byte, problems *Problems) *File {
	documents, ok := readDocuments(newSourceFile(name, yamlText(data)), problems)
	if !ok {
		return nil
	}
	file := &File{}
	for _, document := range documents {
		file.add(document, problems)
	}
	return file
}

func (f *File) add(document *Node, problems *Problems) {
	apiVersion, _ := document.Get("apiVersion").Text()
	kind, _ := document.Get("kind").Text()
	switch items := document.Get("items"); {
	case strings.HasSuffix(kind, "List") && items != nil && items.Kind == List:
		for _, item := range items.Items {
			f.add(item, problems)
		}
	// A slip in one of the two fields must not make a workflow pass for some other manifest.
	case strings.HasPrefix(apiVersion, "flowd.") || kind == "Workflow" && (!strings.Contains(apiVersion, "/") || spelling.Nearest(apiVersion, []string{APIVersion}) != ""):
		workflow := &Workflow{}
		decoder{problems}.decode(document, reflect.ValueOf(workflow).Elem(), "a Workflow")
		f.Workflows = append(f.Workflows, workflow)
	case kind == "CustomResourceDefinition":
		f.addCRD(document, apiVersion, problems)
	case kind != "":
		f.Others++
		problems.Add(document.Get("kind").Span(), "a workflow's file holds only Workflows and CustomResourceDefinitions, not %s",
			strings.TrimSpace(apiVersion+" "+kind)).Hint = "apply it with kubectl, or from a step"
	case document.Kind == List:
		f.Others++
		problems.Add(document.Span(), "this document is a list, not a Workflow").Hint = "for a file of steps, name the workflow that uses it"
	case document.Get("steps") != nil || document.Get("functions") != nil:
		f.Others++
		problems.Add(document.Span(), "this document is not a Workflow").Hint = "for a file of steps or functions, name the workflow that uses it"
	default:
		f.Others++
		problems.Add(document.Span(), "this document is not a Workflow").Hint = "a workflow begins with apiVersion: " + APIVersion + " and kind: Workflow"
	}
}

func (f *File) addCRD(document *Node, apiVersion string, problems *Problems) {
	document.walk(func(n *Node) { problems.found = append(problems.found, n.faults...) })
	if apiVersion != "apiextensions.k8s.io/v1" {
		problems.Add(document.Span(), "a CustomResourceDefinition needs apiVersion: apiextensions.k8s.io/v1")
	}
	if name, _ := document.Get("metadata").Get("name").Text(); name == "" {
		problems.Add(document.Span(), "a CustomResourceDefinition needs metadata.name")
	}
	crd, _ := document.Plain().(map[string]any)
	f.CRDs = append(f.CRDs, crd)
}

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
