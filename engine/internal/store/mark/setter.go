package mark

import (
	"encoding/json"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// A field manager's name has at most 128 characters, of which the workflow takes up to 73.
const setterSubjectLimit, setterHashLength = 40, 12

// Setter is the field manager under which one step of one subject sets fields of other people's objects. The subject is
// zero for the workflow itself. The step's place may be secret, so only a hash of it shows.
func (w Workflow) Setter(subject kube.Key, place string) string {
	identity, _ := json.Marshal([]any{subject, place}) // Plain fields always marshal.
	name := value.Shorten(strings.Trim(subject.Kind+"."+subject.Name, "."), setterSubjectLimit)
	return w.Manager() + "/" + name + "/" + value.Hash(string(identity))[:setterHashLength]
}

// SetsFields reports whether a field manager is the Setter of any workflow.
func SetsFields(manager string) bool {
	rest, isFlowd := strings.CutPrefix(manager, kube.ManagerPrefix)
	return isFlowd && strings.Contains(rest, "/")
}
