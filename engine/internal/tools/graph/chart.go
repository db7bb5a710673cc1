package graph

import (
	"fmt"
	"strings"
	"unicode"
)

// The shapes of nodes, around their labels.
const (
	square  = `["%s"]`
	rounded = `(["%s"])`
	slanted = `[/"%s"/]`
	hexagon = `{{"%s"}}`
)

// longestLine is the most characters of a label's line that are shown.
const longestLine = 72

// A chart is Mermaid text. Its nodes are numbered, so that users' text appears only in labels.
type chart struct {
	text         strings.Builder
	depth, nodes int
}

func (c *chart) write(line string) { c.text.WriteString(strings.Repeat("  ", c.depth) + line + "\n") }

func (c *chart) nextID() string {
	c.nodes++
	return fmt.Sprintf("n%d", c.nodes)
}

func (c *chart) node(shape, title string, lines ...string) string {
	id, label := c.nextID(), escaped(title)
	for _, line := range lines {
		label += "<br>" + escaped(line)
	}
	c.write(id + fmt.Sprintf(shape, label))
	return id
}

func (c *chart) box(title string, fill func()) string {
	id := c.nextID()
	c.write("subgraph " + id + fmt.Sprintf(square, escaped(title)))
	c.depth++
	c.write("direction TB")
	fill()
	c.depth--
	c.write("end")
	return id
}

// edge draws nothing if an end is missing.
func (c *chart) edge(from, arrow, to string) {
	if from != "" && to != "" {
		c.write(from + " " + arrow + " " + to)
	}
}

// escaped writes as an entity each character that could be Mermaid, Markdown, HTML or mathematics.
func escaped(line string) string {
	runes := []rune(line)
	if len(runes) > longestLine {
		runes = append(runes[:longestLine-1], '…')
	}
	var text strings.Builder
	for i, r := range runes {
		// Mermaid reads "fa:fa-user" as an icon, and drops the ";" of an entity that follows "style:", as if it ended a
		// colour. It also takes any line that holds "direction TB" for that statement.
		bareColon := r == ':' && (i+1 == len(runes) || runes[i+1] != ' ')
		afterDirection := r == ' ' && strings.HasSuffix(string(runes[:i]), "direction")
		bareAmpersand := r == '&' && i+1 < len(runes) && strings.ContainsRune("& ", runes[i+1])
		harmless := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,:-/()'=!?+|{}…", r)
		if bareAmpersand || harmless && !bareColon && !afterDirection {
			text.WriteRune(r)
		} else {
			fmt.Fprintf(&text, "#%d;", r)
		}
	}
	return text.String()
}
