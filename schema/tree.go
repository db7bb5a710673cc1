package schema

import (
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/internal/bounded"
)

// A treeBuilder turns yaml.v3's nodes into ours, doing the checks that yaml.v3 leaves to its Decode.
type treeBuilder struct {
	file *sourceFile
	// anchored lacks a node that is still being built.
	anchored       map[*yaml.Node]*anchor
	size, expanded int
	overBudget     *Diagnostic
}

type anchor struct {
	node *Node
	size int
}

func (b *treeBuilder) build(raw *yaml.Node) *Node {
	if raw.Anchor == "" {
		return b.node(raw)
	}
	before := b.size
	node := b.node(raw)
	b.anchored[raw] = &anchor{node, b.size - before}
	return node
}

func (b *treeBuilder) node(raw *yaml.Node) *Node {
	b.size += bounded.Values(raw.Value)
	n := &Node{file: b.file, start: b.file.yamlOffset(raw.Line, raw.Column), written: raw.Value}
	// A block map starts where its first key does, and what is written there is the key's.
	if len(raw.Content) == 0 || raw.Content[0].Line != raw.Line || raw.Content[0].Column != raw.Column {
		b.properties(n, raw)
	}
	switch raw.Kind {
	case yaml.AliasNode:
		return b.alias(n, raw)
	case yaml.ScalarNode:
		readScalar(n, raw)
		n.placeMilestones()
	case yaml.SequenceNode:
		n.Kind = List
		for _, item := range raw.Content {
			n.Items = append(n.Items, b.build(item))
		}
	case yaml.MappingNode:
		n.Kind = Map
		if b.file.at(n.start) == '{' && b.file.at(n.start+1) == '{' {
			n.fault("YAML reads {{ as the start of a map in a map").Hint = "an expression is written ${{ … }}; quote the value if it is meant as text"
			break
		}
		b.entries(n, raw)
	case yaml.DocumentNode:
		return b.build(raw.Content[0])
	}
	return n
}

func (b *treeBuilder) properties(n *Node, raw *yaml.Node) {
	start, tag := b.file.skipProperties(n.start)
	if raw.Value != "" || raw.Kind != yaml.ScalarNode {
		n.start = start
	}
	if tag.file == nil {
		return
	}
	if written := string(b.file.runes[tag.start:tag.end]); !strings.HasPrefix(written, "!!") {
		n.trap(tag, "YAML takes %q for a tag and drops it", written).Hint = `quote the value, or negate inside an expression: ${{ !x }}`
	}
}

func (b *treeBuilder) alias(n *Node, raw *yaml.Node) *Node {
	n.written = "*" + raw.Value
	target := b.anchored[raw.Alias]
	switch {
	case target == nil:
		n.fault("alias %s is inside the value that it names", n.written)
	case b.expanded+target.size > bounded.AliasValues:
		if b.overBudget == nil {
			b.overBudget = n.Span().diagnostic("%v", bounded.ErrAliases)
		}
	default:
		b.size += target.size
		b.expanded += target.size
		return target.node
	}
	return n
}

func (b *treeBuilder) entries(n *Node, raw *yaml.Node) {
	index := map[string]int{}
	put := func(entry Entry) {
		if i, ok := index[entry.Key.written]; ok {
			n.Entries[i] = entry
			return
		}
		index[entry.Key.written] = len(n.Entries)
		n.Entries = append(n.Entries, entry)
	}
	written := map[string]*Node{}
	for pair := range slices.Chunk(raw.Content, 2) {
		key, value := b.build(pair[0]), b.build(pair[1])
		if pair[0].Tag == "!!merge" {
			for _, entry := range merged(n, value) {
				if own := written[entry.Key.written]; own != nil {
					n.trap(own.Span(), `kubectl lets the later "<<" override %q`, own.written).Hint = `put "<<" first`
				}
				put(entry)
			}
			continue
		}
		entry := readKey(key, value)
		if first := written[key.written]; first != nil && entry.Key.Kind != Invalid {
			d := n.trap(key.Span(), "key %q is already set on line %d", key.written, first.Span().Start().Line)
			if key.written == "apiVersion" && key.Span().Start().Column == 1 {
				d.Hint = `put a line "---" between documents`
			}
		}
		written[key.written] = key
		if entry.Key.Kind == Invalid {
			n.Entries = append(n.Entries, entry)
		} else {
			put(entry)
		}
	}
}

// merged returns the entries that `<<` adds, in an order where the last one of a key wins.
func merged(into, value *Node) []Entry {
	sources := []*Node{value}
	if value.Kind == List {
		sources = value.Items
	}
	var entries []Entry
	for _, source := range slices.Backward(sources) {
		into.faults = append(into.faults, source.faults...)
		into.traps = append(into.traps, source.traps...)
		if source.Kind != Map && source.Kind != Invalid {
			d := source.Span().diagnostic(`"<<" takes a map or a list of maps, not %s`, source.describe())
			d.Hint = "to merge the result of an expression, write $merge"
			into.faults = append(into.faults, d)
		}
		entries = append(entries, source.Entries...)
	}
	return entries
}

func (n *Node) fault(format string, args ...any) *Recorded {
	d := n.Span().diagnostic(format, args...)
	n.Kind, n.Items, n.Entries = Invalid, nil, nil
	return record(&n.faults, d)
}

func (n *Node) trap(at Span, format string, args ...any) *Recorded {
	return record(&n.traps, at.diagnostic(format, args...))
}

const (
	maxDepth = 200
	// maxTrail bounds the keys that lead to a value, which each value's path repeats.
	maxTrail = 2048
	// maxResourceValues is checked before a resource's values get their paths. The compiler's own limit is lower.
	maxResourceValues = 200_000
)

// tooDeep finds the first value that lies too far down. Through an alias that may be further than it was written.
func tooDeep(n *Node, depth, trail int) *Diagnostic {
	switch {
	case depth > maxDepth:
		return n.Span().diagnostic("values are nested more than %d levels deep", maxDepth)
	case trail > maxTrail:
		return n.Span().diagnostic("the keys that lead to this value are longer than %d bytes in all", maxTrail)
	}
	for _, item := range n.Items {
		if found := tooDeep(item, depth+1, trail); found != nil {
			return found
		}
	}
	for _, entry := range n.Entries {
		if found := tooDeep(entry.Value, depth+1, trail+len(entry.Key.written)); found != nil {
			return found
		}
	}
	return nil
}

func countValues(n *Node) (values int) {
	n.walk(func(n *Node) { values += bounded.Values(n.written) })
	return values
}
