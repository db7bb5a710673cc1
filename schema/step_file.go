package schema

import "reflect"

// A StepFile is a file that a workflow uses or imports. It is a map, or else a bare list of steps.
type StepFile struct {
	Origin
	Description string           `json:"description" doc:"What the file is for, in one sentence."`
	Imports     []string         `json:"imports" doc:"Files whose functions this one may call, each by a relative path."`
	Functions   *Node            `json:"functions" doc:"Values with parameters, each under a key such as name(a, b), for expressions to call."`
	Inputs      map[string]Input `json:"inputs" doc:"What the caller gives in with. Each is a variable."`
	Steps       []Step           `json:"steps" doc:"What the file does, in order."`
	Outputs     *Node            `json:"outputs" doc:"Values by name, computed after the steps, which the caller reads as steps.<id>.<name>."`
}

// An Input is a variable that a file takes from its caller.
type Input struct {
	Origin
	Description string `json:"description" doc:"What the input is, in one sentence."`
	Default     *Node  `json:"default" doc:"A fixed value, for when the caller gives none or nil."`
	Optional    *Node  `json:"optional" doc:"If true, the input may be left out, and is then nil."`
}

// IsDeclared reports whether the file is a map, and so takes and gives only what it declares.
func (f *StepFile) IsDeclared() bool { return f.Node.Kind == Map }

// ParseStepFile reads a file that a workflow uses or imports. It returns nil if that is neither a map nor a list.
func ParseStepFile(name string, data []byte, problems *Problems) *StepFile {
	return parseStepFile(newSourceFile(name, yamlText(data)), problems)
}

// ParseStepFile is the function of that name for a file that is inlined in this string. Positions are in the outer file.
func (n *Node) ParseStepFile(problems *Problems) *StepFile {
	file := newSourceFile(n.file.name, yamlText([]byte(n.written)))
	if n.file.paths == nil {
		file.inlinedIn = n
		for i := range file.text + " " {
			file.indexes = append(file.indexes, i)
		}
	} else {
		file.name = n.Span().Start().File
	}
	return parseStepFile(file, problems)
}

// ParseSteps reads only the steps of such a file. It returns the file's node too, or nil if there is none.
func ParseSteps(name string, data []byte, problems *Problems) ([]Step, *Node) {
	return ParseStepFile(name, data, problems).steps()
}

// ParseSteps is the function of that name for a file that is inlined in this string.
func (n *Node) ParseSteps(problems *Problems) ([]Step, *Node) {
	return n.ParseStepFile(problems).steps()
}

func (f *StepFile) steps() ([]Step, *Node) {
	if f == nil {
		return nil, nil
	}
	return f.Steps, f.Node
}

func parseStepFile(file *sourceFile, problems *Problems) *StepFile {
	documents, ok := readDocuments(file, problems)
	switch {
	case !ok:
	case len(documents) == 0:
		problems.Add(Span{file: file}, "the file is empty, and must have steps or functions")
	case len(documents) > 1:
		problems.Add(documents[1].Span(), "a file of steps holds one document")
	default:
		parsed := &StepFile{Origin: Origin{Node: documents[0]}}
		into := reflect.ValueOf(&parsed.Steps)
		if looksDeclared(documents[0]) {
			into = reflect.ValueOf(parsed)
		}
		if (decoder{problems}).decode(documents[0], into.Elem(), "a file of steps") {
			return parsed
		}
	}
	return nil
}

// looksDeclared tells a StepFile's map from a single step that lacks its dash, and from a manifest.
func looksDeclared(n *Node) bool {
	return n.Kind == Map && n.Get("uses") == nil && n.Get("let") == nil && n.Get("kind") == nil
}
