package steps

import (
	"strings"
	"time"

	"flowd.dev/flowd/engine/step"
)

// affordParsing counts reading a text as YAML or JSON. A value may begin at each line, comma or bracket.
func affordParsing(call *step.Call, text string) error {
	const valueBytes, byteWork, valueWork = 300, 50 * time.Nanosecond, 3 * time.Microsecond
	values := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- "} {
		values += strings.Count(text, mark)
	}
	if err := call.Spend(time.Duration(len(text))*byteWork + time.Duration(values)*valueWork); err != nil {
		return err
	}
	return call.Reserve(3*len(text) + values*valueBytes)
}
