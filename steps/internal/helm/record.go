package helm

import (
	"encoding/base64"
	"encoding/json"
	"fmt"

	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps/internal/gotemplate"
)

// A record is what a release must know after a restart. It is a stored format. It lives in a Secret of the subject's,
// so that it is backed up, restored and deleted with the objects that were made from it.
type record struct {
	Format   int                        `json:"v"`
	Draws    map[string]gotemplate.Draw `json:"draws,omitempty"`
	Revision revision                   `json:"revision,omitzero"`
	// uid is that of the Secret.
	uid string
}

const (
	recordFormat, recordKey = 1, "release"
	recordType              = "flowd.dev/release"
	// unusedDrawBytes is the size of a record from which it keeps only the draws that are in use.
	unusedDrawBytes = 256 << 10
)

func (r Release) recordAddress() step.Address {
	return step.Address{APIVersion: "v1", Kind: "Secret", Namespace: r.Namespace, Name: "flowd.release." + r.Name}
}

func (r Release) recordSecret(stored record) step.Object {
	stored.Format = recordFormat
	text, _ := json.Marshal(stored) // Its fields always marshal.
	at := r.recordAddress()
	return step.Object{
		"apiVersion": at.APIVersion, "kind": at.Kind, "metadata": map[string]any{"namespace": at.Namespace, "name": at.Name},
		"type": recordType, "data": map[string]any{recordKey: base64.StdEncoding.EncodeToString(text)},
	}
}

// recordIn gives the zero record if there is no Secret. A damaged one is never replaced, as that would change passwords.
func recordIn(secrets []step.Object, err error) (stored record, _ error) {
	if err != nil || len(secrets) == 0 {
		return stored, err
	}
	text, _ := base64.StdEncoding.DecodeString(textAt(secrets[0], "data", recordKey))
	if json.Unmarshal(text, &stored) != nil || stored.Format != recordFormat {
		const message = "%s holds no record of a release that this flowd can read; restore it, or delete it to have all drawn anew"
		return stored, step.Terminal("", fmt.Errorf(message, step.Describe(secrets[0])))
	}
	stored.uid = uidOf(secrets[0])
	return stored, nil
}
