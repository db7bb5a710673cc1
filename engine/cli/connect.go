package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // It registers the values of auth-provider that kubectl knows.
	"k8s.io/client-go/tools/clientcmd"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// clusterFlags say which cluster to use, as kubectl's do.
type clusterFlags struct {
	kubeconfig, context, namespace, stateNamespace string
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "kubeconfig `FILE` (default $KUBECONFIG, else ~/.kube/config, else the Pod's account)")
	flags.StringVar(&f.context, "context", "", "`NAME` of the kubeconfig's context to use")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "`NAME` to use in place of the context's namespace")
	flags.StringVar(&f.stateNamespace, "state-namespace", "", "`NAME` of the namespace for flowd's state (default: the Pod's or the context's)")
}

// A connection is a client that has sent no request yet, and where flowd keeps its state.
type connection struct {
	client         *kube.Client
	stateNamespace string
	// likelyNamespaces are those that the kubeconfig may have given as the state namespace before. There are none if the
	// user has named that, or it is the Pod's.
	likelyNamespaces []string
}

// connect reads the kubeconfig. The namespace is set even if that fails, so that workflows can still be checked.
func (f *clusterFlags) connect() (connection, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = f.kubeconfig, nil
	overrides := &clientcmd.ConfigOverrides{CurrentContext: f.context}
	overrides.Context.Namespace = f.namespace
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)

	c := connection{stateNamespace: f.stateNamespace}
	if c.stateNamespace == "" {
		c.stateNamespace, _, _ = kubeconfig.Namespace() // ClientConfig gives the same error.
		raw, _ := kubeconfig.RawConfig()
		for _, context := range raw.Contexts {
			c.likelyNamespaces = append(c.likelyNamespaces, cmp.Or(context.Namespace, "default"), "default")
		}
		c.likelyNamespaces = slices.Compact(slices.Sorted(slices.Values(c.likelyNamespaces)))
	}
	if problems := validation.IsDNS1123Label(c.stateNamespace); c.stateNamespace != "" && len(problems) > 0 {
		return connection{}, misuse{fmt.Errorf("%q is not a valid namespace", c.stateNamespace)}
	}
	config, err := kubeconfig.ClientConfig()
	if err == nil {
		config.UserAgent = "flowd/" + version()
		c.client, err = kube.NewClient(config)
	}
	switch {
	case err == nil:
		return c, nil
	case clientcmd.IsEmptyConfig(err):
		looked := strings.Join(rules.GetLoadingPrecedence(), ", ")
		if raw, _ := kubeconfig.RawConfig(); raw.CurrentContext == "" && f.context == "" && len(raw.Contexts) > 0 {
			return c, fmt.Errorf("%s has no current context: give --context, one of %s", looked, strings.Join(slices.Sorted(maps.Keys(raw.Contexts)), ", "))
		}
		return c, errors.New("no cluster is configured in " + looked + ": give --kubeconfig, or start one with flowd sandbox")
	}
	return c, fmt.Errorf("bad kubeconfig: %s", strings.Join(strings.Fields(err.Error()), " "))
}

// paramFlags is the repeated --param.
type paramFlags []compile.Param

func (p *paramFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().Func("param", "set a param, as `NAME=VALUE` or WORKFLOW/NAME=VALUE; may be repeated", func(text string) error {
		param, err := compile.ParseParam(text)
		*p = append(*p, param)
		return err
	})
}

// A target is what the commands that name a workflow in a cluster have in common.
type target struct {
	options Options
	cluster clusterFlags
	params  paramFlags
}

func (t *target) addTo(cmd *cobra.Command) *cobra.Command {
	t.cluster.addTo(cmd)
	t.params.addTo(cmd)
	return cmd
}

// compiling returns the options for workflows that take this namespace if they name none.
func (t *target) compiling(namespace string) compile.Options {
	return compile.Options{Steps: t.options.Steps, Namespace: namespace, Params: t.params}
}

// find finds the workflows that the arguments name. One that names no namespace takes the given one, else the state
// namespace. A mistake in a workflow comes before one in the kubeconfig, as it can be mended without a cluster.
func (t *target) find(namespace string, args ...string) (connection, []*program.Program, error) {
	conn, connectErr := t.cluster.connect()
	programs, err := loader.ByFileOrName(args, t.options.Workflows, t.compiling(cmp.Or(namespace, conn.stateNamespace)))
	return conn, programs, cmp.Or(err, connectErr)
}

// reach is find for exactly one workflow. It also checks that the cluster answers.
func (t *target) reach(ctx context.Context, namespace, arg string) (connection, *program.Program, error) {
	conn, programs, err := t.find(namespace, arg)
	if err != nil {
		return conn, nil, err
	}
	if len(programs) > 1 {
		err = fmt.Errorf("%s holds %d workflows; give the name of one, such as %s", arg, len(programs), programs[0].Name)
		return conn, nil, misuse{err}
	}
	return conn, programs[0], conn.client.Ping(ctx)
}
