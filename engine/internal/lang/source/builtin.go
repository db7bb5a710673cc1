package source

import "io/fs"

// Builtins returns the argument, builtin:NAME, for each workflow in builtin, which may be nil.
func Builtins(builtin fs.FS) (args []string) {
	for _, name := range folders(builtin) {
		args = append(args, builtinPrefix+name)
	}
	return args
}
