package ownership

import "testing"

// Shards in different processes add up the deletes of one change by its id.
func TestDigestIsTheSameInEveryProcess(t *testing.T) {
	if got := digest("a", "b"); got != 0x2b4d0fc9e4bf29e2 || got == digest("ab", "") {
		t.Errorf("the digest is %#x", got)
	}
}
