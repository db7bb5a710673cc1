package loader

import (
	"io/fs"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// ByFileOrName loads workflows whose files may not be at hand. An argument that is no file but could be NAME or NAMESPACE/NAME
// gives a program with nothing but those.
func ByFileOrName(args []string, builtin fs.FS, options compile.Options) ([]*program.Program, error) {
	var named []*program.Program
	var paths []string
	for _, arg := range args {
		namespace, name, qualified := strings.Cut(arg, "/")
		if !qualified {
			namespace, name = options.Namespace, arg
		}
		if _, err := os.Stat(arg); err != nil && len(validation.IsDNS1123Label(namespace))+len(validation.IsDNS1123Subdomain(name)) == 0 {
			named = append(named, &program.Program{Namespace: namespace, Name: name})
		} else {
			paths = append(paths, arg)
		}
	}
	files, err := New(paths, builtin, options)
	if err != nil {
		return nil, err
	}
	programs, err := files.First()
	return append(programs, named...), err
}
