package helm

import "github.com/samber/lo"

// A revision is one chart with one set of values, on its way through its hooks. It is zero for a chart that has none.
type revision struct {
	Number int    `json:"number"`
	Digest string `json:"digest"`
	Stage  stage  `json:"stage"`
	// Upgrades means that an earlier revision's objects were given out, and Installed that one has got to its end.
	Upgrades  bool `json:"upgrades,omitempty"`
	Installed bool `json:"installed,omitempty"`
}

type stage string

const (
	stagePre      stage = "pre"
	stageApplying stage = "applying"
	stagePost     stage = "post"
	stageDone     stage = "done"
)

func (r revision) takingUp(digest string) revision {
	if r.Number == 0 || r.Digest == digest {
		return r
	}
	return revision{
		Number: r.Number + 1, Digest: digest, Stage: stagePre,
		Upgrades: r.Upgrades || r.Stage != stagePre, Installed: r.Installed || r.Stage == stageDone,
	}
}

// event is that of stagePre or stagePost. An install that an edit overtakes still has its last hooks run.
func (r revision) event(at stage) string {
	return string(at) + lo.Ternary(at == stagePre && r.Upgrades || r.Installed, "-upgrade", "-install")
}
