package cli

import (
	"cmp"
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// reachWorkflow finds the one workflow that an argument names, and checks that the cluster answers.
// A workflow that names no namespace takes the given one, else the state namespace.
func reachWorkflow(ctx context.Context, options Options, cluster *clusterFlags, params paramFlags, namespace, arg string) (connection, *program.Program, error) {
	conn, connectErr := cluster.connect()
	programs, err := loader.ByFileOrName([]string{arg}, options.Workflows,
		compile.Options{Steps: options.Steps, Namespace: cmp.Or(namespace, conn.stateNamespace), Params: params})
	if err = cmp.Or(err, connectErr); err != nil {
		return conn, nil, err
	}
	if len(programs) > 1 {
		return conn, nil, misuse{fmt.Errorf("%s holds %d workflows; give the name of one, such as %s", arg, len(programs), programs[0].Name)}
	}
	return conn, programs[0], conn.client.Ping(ctx)
}
