package compile

import (
	"cmp"
	"time"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/schema"
)

const (
	// maxSteps and maxValues bound a workflow whose files use one another many times over.
	maxSteps  = 10_000
	maxValues = 100_000
	// maxFunctions bounds those of a workflow with its files, since each slows the hint for an unknown one.
	maxFunctions, maxParameters = 1000, 100
	// namesInValue is how many entries of a table of functions take the memory of one value.
	namesInValue = 16
	// maxFileDepth bounds the nesting of files of steps.
	maxFileDepth = 50
	// Compiling takes this much for each value, and checking a file that an input names this many steps for each byte.
	valueBytes, valueWork, fileSteps = 1000, 10 * time.Microsecond, 250
)

// limits counts what a workflow uses up while it is compiled.
type limits struct {
	problems      *schema.Problems
	steps, values int
	// env holds the budget of the expressions that are computed at load.
	env *expression.Env
}

// nextOrdinal counts a step.
func (l *limits) nextOrdinal(at schema.Span) int {
	if l.steps++; l.steps > maxSteps {
		l.problems.Add(at, "the workflow has more than %d steps, counting each use of a file", maxSteps)
	}
	return l.steps
}

func valuesIn(n *schema.Node) int {
	if n == nil {
		return 0
	}
	values := bounded.Values(n.Written())
	for _, item := range n.Items {
		values += valuesIn(item)
	}
	for _, entry := range n.Entries {
		values += valuesIn(entry.Key) + valuesIn(entry.Value)
	}
	return values
}

// grow counts values that are about to be compiled, and reports whether there is room for them.
func (l *limits) grow(values int, at schema.Span) bool {
	if l.values <= maxValues && l.values+values > maxValues {
		l.problems.Add(at, "the workflow has more than %d values, counting each use of a file or a function", maxValues)
	}
	if l.values += values; l.values > maxValues {
		return false
	}
	// Only a Claim refuses this, and its owner then knows.
	claim := l.env.Budget.Claim
	claim.Work(time.Duration(values) * valueWork)
	return claim.Take(int64(values)*valueBytes) == nil
}

// read charges for one use of a file by an input.
func (l *limits) read(text string, err error) (string, error) {
	return text, cmp.Or(err, l.env.Budget.Spend(fileSteps*len(text)))
}

// readAll is read for the files of a folder, which are decoded and hashed.
func (l *limits) readAll(folder source.Folder, err error) (map[string]string, error) {
	const byteSteps, entrySteps = 20, 2000
	bytes := 0
	for _, content := range folder.Content {
		bytes += len(content)
	}
	steps := byteSteps*bytes + entrySteps*(len(folder.Content)+folder.Searched)
	return folder.Content, cmp.Or(err, l.env.Budget.Spend(steps), l.env.Budget.Claim.Take(int64(bytes)))
}

// closeBudget reports a budget that ran out, unless a problem already keeps the workflow from running. It then drops
// the budget, which is not safe for the concurrent runs that will share the scope.
func (l *limits) closeBudget(at *schema.Node) {
	if err := l.env.Budget.Keep(0); err != nil && l.problems.Len() == 0 {
		l.problems.Add(at.Span(), "while loading, %v", err)
	}
	l.env.Budget = nil
}

// exhausted reports whether a limit has been passed, so that compiling must stop.
func (l *limits) exhausted() bool {
	return l.steps > maxSteps || l.values > maxValues || l.problems.Len() > template.MaxProblems ||
		l.env.Budget.Keep(0) != nil
}
