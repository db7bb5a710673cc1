package cli

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/clientcmd"

	"flowd.dev/flowd/engine/internal/kube"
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
