package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

func newSandboxCommand() *cobra.Command {
	var bin string
	var options sandbox.Options
	cmd := &cobra.Command{
		Use:   "sandbox [flags] [-- COMMAND [ARG...]]",
		Short: "Run a throwaway Kubernetes control plane on this machine",
		Long: `Run a real etcd, kube-apiserver and kube-controller-manager on this machine, with no node.

Prints the path of the sandbox's kubeconfig and runs until stopped. Given a command,
runs it with KUBECONFIG set to the sandbox and kubectl on PATH, then stops.

The first run downloads or builds the binaries. Your own kubeconfig is not touched.`,
		Example: `  # Run until Ctrl-C
  flowd sandbox

  # Run one command, or a shell, against a new sandbox
  flowd sandbox -- kubectl get namespaces
  flowd sandbox -- bash

  # Have Deployments make Pods, and Services get endpoints
  flowd sandbox --controllers deployment,replicaset,endpointslice`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return fmt.Errorf("unexpected argument %q: a command to run goes after --", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			err := runSandbox(cmd, bin, options, args)
			if err == nil || !errors.Is(cmd.Context().Err(), context.Canceled) {
				return err
			}
			// A signal is the usual way to stop a sandbox, but a command that it cuts short has not succeeded.
			if len(args) > 0 {
				return fmt.Errorf("%s: interrupted", args[0])
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&bin, "bin", "", "take etcd, kube-apiserver and kube-controller-manager from `DIR` (default $FLOWD_SANDBOX_BIN, else flowd's cache)")
	cmd.Flags().BoolVar(&options.AuditLog, "audit", false, "record every request in audit.log, beside the kubeconfig")
	cmd.Flags().StringSliceVar(&options.Controllers, "controllers", nil, "also run these controllers of kube-controller-manager, by `NAME`, with commas between them")
	cobra.CheckErr(cmd.MarkFlagDirname("bin"))
	return cmd
}

func runSandbox(cmd *cobra.Command, bin string, options sandbox.Options, command []string) error {
	ctx, stderr := cmd.Context(), cmd.ErrOrStderr()
	binaries, err := sandbox.Find(ctx, sandbox.Source{Dir: bin, Progress: stderr})
	if err != nil {
		return err
	}
	fmt.Fprintln(stderr, "Starting etcd, kube-apiserver and kube-controller-manager.")
	began := time.Now()
	box, err := sandbox.Start(ctx, binaries, options)
	if err != nil {
		return err
	}
	defer box.Stop()
	fmt.Fprintf(stderr, "The sandbox is ready at %s after %.1f s.\n", box.Config().Host, time.Since(began).Seconds())
	if len(command) > 0 {
		return box.Run(ctx, command, cmd.InOrStdin(), cmd.OutOrStdout(), stderr)
	}

	fmt.Fprintln(cmd.OutOrStdout(), box.Kubeconfig())
	fmt.Fprintf(stderr, "\nIn another terminal:\n\n  export KUBECONFIG=%q\n  %q get namespaces\n\nCtrl-C stops the sandbox and deletes all that it holds.\n",
		box.Kubeconfig(), cmp.Or(binaries.Kubectl, "kubectl"))
	select {
	case <-ctx.Done():
		return nil
	case <-box.Done():
		return box.Err()
	}
}
