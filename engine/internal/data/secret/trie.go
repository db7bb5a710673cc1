package secret

import (
	"bytes"
	"iter"
	"strings"
)

// pieceLength is the longest text that is indexed whole. Indexing a longer one in pieces
// bounds the cost of a search at each position.
const pieceLength = 256

// trie is a radix tree of texts. Adding and searching cost the same however many it holds,
// even when, like tokens and certificates, they all begin alike.
type trie struct {
	edge     string
	complete bool
	initials []byte // The first byte of each child's edge.
	children []*trie
}

func (t *trie) add(text string) {
	for start := 0; start+pieceLength < len(text); start += pieceLength {
		t.insert(text[start : start+pieceLength])
	}
	t.insert(text[max(0, len(text)-pieceLength):])
}

func (t *trie) insert(text string) {
	for text != "" {
		i := bytes.IndexByte(t.initials, text[0])
		if i < 0 {
			t.initials = append(t.initials, text[0])
			t.children = append(t.children, &trie{edge: text, complete: true})
			return
		}
		child := t.children[i]
		shared := 1
		for shared < min(len(text), len(child.edge)) && text[shared] == child.edge[shared] {
			shared++
		}
		if shared < len(child.edge) {
			t.children[i] = &trie{edge: child.edge[:shared], initials: []byte{child.edge[shared]}, children: []*trie{child}}
			child.edge = child.edge[shared:]
		}
		t, text = t.children[i], text[shared:]
	}
	t.complete = true
}

// prefixesOf yields the length of each indexed text that text begins with, shortest first.
func (t *trie) prefixesOf(text string) iter.Seq[int] {
	return func(yield func(int) bool) {
		for node, n := t, 0; n < len(text); {
			i := bytes.IndexByte(node.initials, text[n])
			if i < 0 || !strings.HasPrefix(text[n:], node.children[i].edge) {
				return
			}
			node = node.children[i]
			n += len(node.edge)
			if node.complete && !yield(n) {
				return
			}
		}
	}
}

// hasPrefix reports whether an indexed text begins with prefix.
func (t *trie) hasPrefix(prefix string) bool {
	for prefix != "" {
		i := bytes.IndexByte(t.initials, prefix[0])
		if i < 0 {
			return false
		}
		t = t.children[i]
		n := min(len(prefix), len(t.edge))
		if prefix[:n] != t.edge[:n] {
			return false
		}
		prefix = prefix[n:]
	}
	return true
}
