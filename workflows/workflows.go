// Package workflows holds the workflows that ship with flowd, a folder each.
package workflows

import (
	"embed"
	"io/fs"
)

//go:embed cnsbench gateway-class min-cpu-freq quick-create sriov-network
var files embed.FS

// Builtin returns the shipped workflows. The folder NAME is the workflow builtin:NAME.
func Builtin() fs.FS { return files }
