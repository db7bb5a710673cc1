package outcome

import "regexp"

// ValidReason is the API's rule for a condition's reason, within the length that an event allows.
var ValidReason = regexp.MustCompile(`^[A-Za-z]([A-Za-z0-9_,:]{0,126}[A-Za-z0-9_])?$`)
