// Package sandbox runs a throwaway Kubernetes control plane on this machine: a real
// etcd, kube-apiserver and kube-controller-manager, with no node. It knows nothing
// of workflows, and never touches the user's kubeconfig.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const pollInterval = 50 * time.Millisecond

var errStopped = errors.New("the sandbox was stopped")

// A Sandbox is a running control plane. Its methods are safe for concurrent use.
type Sandbox struct {
	binaries  Binaries
	options   Options
	workspace *workspace
	config    *rest.Config
	api       endpoint
	etcd      etcdClient
	port      int

	// lifetime ends with errStopped, or with the error of the first component to die.
	lifetime context.Context
	end      context.CancelCauseFunc

	mu          sync.Mutex // keeps a restart from overlapping another, or Stop
	apiServer   *component
	controllers *component
	stop        sync.Once
}

// Kubeconfig returns the path of an administrator's kubeconfig, which lasts until Stop.
func (s *Sandbox) Kubeconfig() string { return s.path(adminKubeconfig) }

// Config returns an administrator's client configuration with no rate limit. The caller may change it.
func (s *Sandbox) Config() *rest.Config { return rest.CopyConfig(s.config) }

// AuditLog returns the path of the log that Options.AuditLog asks for.
// A request's line may be written just after its client has the response.
func (s *Sandbox) AuditLog() string { return s.path(auditLogFile) }

// RestartControllers replaces kube-controller-manager, without waiting for the new
// one to be ready. Its garbage collector then sees every established CRD at once,
// where it would otherwise take up to a minute.
func (s *Sandbox) RestartControllers() error {
	return s.replace(&s.controllers, controllerManager, s.binaries.ControllerManager, controllerManagerArgs(s.options))
}

// AwaitControllers returns once the first namespaces have their ServiceAccounts, and the aggregated roles their rules.
func (s *Sandbox) AwaitControllers(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return s.await(ctx, controllerManager, func(ctx context.Context) bool {
		// Only the view role names limitranges, and it reaches the admin role last, by way of the edit role.
		_, admin := s.api.send(ctx, request{path: rbacPath + "/clusterroles/admin"})
		_, accounts := s.api.send(ctx, request{path: "/api/v1/serviceaccounts"})
		return strings.Contains(admin, "limitranges") && strings.Count(accounts, `"uid"`) >= 4
	})
}

// StopAPIServer kills kube-apiserver, which stays down until RestartAPIServer.
func (s *Sandbox) StopAPIServer() { s.halt(&s.apiServer) }

// RestartAPIServer kills kube-apiserver, and returns once a new one is ready on the same etcd and port.
// It restarts the controllers too, which would otherwise back off for long.
func (s *Sandbox) RestartAPIServer(ctx context.Context) error {
	if err := s.replace(&s.apiServer, apiServer, s.binaries.APIServer, apiServerArgs(s.port, s.options)); err != nil {
		return err
	}
	err := s.awaitAnswers(ctx,
		request{path: "/readyz", want: http.StatusOK},
		request{path: "/api/v1/namespaces/default", want: http.StatusOK})
	if err != nil {
		return err
	}
	return s.RestartControllers()
}

func (s *Sandbox) halt(running **component) {
	s.mu.Lock()
	defer s.mu.Unlock()
	(*running).kill()
}

func (s *Sandbox) replace(running **component, name, path string, args []string) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.lifetime); err != nil {
		return err
	}
	(*running).kill()
	*running, err = s.launch(name, path, args)
	return err
}

// Done is closed when a component dies or Stop is called.
func (s *Sandbox) Done() <-chan struct{} { return s.lifetime.Done() }

// Err tells which component died, with the end of its log. It is nil if none has.
func (s *Sandbox) Err() error {
	if err := context.Cause(s.lifetime); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// Stop kills the components and removes their files. It is needed even after a
// component has died, and may be called more than once.
func (s *Sandbox) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(errStopped)
	s.stop.Do(s.workspace.close)
}

func (s *Sandbox) path(name string) string { return filepath.Join(s.workspace.dir, name) }

// awaitAnswers repeats each request, one after another, until it gets the answer that it wants.
func (s *Sandbox) awaitAnswers(ctx context.Context, requests ...request) error {
	for _, r := range requests {
		err := s.await(ctx, apiServer, func(ctx context.Context) bool {
			status, text := s.api.send(ctx, r)
			return status == r.want && strings.Contains(text, r.says)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// await polls until ready returns true, a component dies or ctx ends. A timeout shows the named component's log.
func (s *Sandbox) await(ctx context.Context, name string, ready func(context.Context) bool) error {
	probeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	for !ready(probeCtx) {
		select {
		case <-s.Done():
			return context.Cause(s.lifetime)
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fmt.Errorf("%s: %w%s", name, context.Cause(ctx), logTail(s.path(name+".log")))
		case <-time.After(pollInterval):
		}
	}
	return nil
}

// commandGrace is how long a command has between SIGTERM and SIGKILL.
const commandGrace = 5 * time.Second

// Run runs a user's command with KUBECONFIG set to the sandbox and the sandbox's
// kubectl first on PATH. The command is ended if ctx ends, a component dies or flowd is killed.
func (s *Sandbox) Run(ctx context.Context, argv []string, stdin io.Reader, stdout, stderr io.Writer) error {
	if err := context.Cause(s.lifetime); err != nil {
		return err
	}
	if err := s.binaries.LinkKubectl(s.path("bin")); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()

	name := argv[0]
	if name == kubectl && s.binaries.Kubectl != "" {
		name = s.binaries.Kubectl // exec searches flowd's PATH, not the command's.
	}
	cmd := exec.CommandContext(ctx, name, argv[1:]...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+s.Kubeconfig(), "KUBECACHEDIR="+s.path("kubectl-cache"),
		"PATH="+s.path("bin")+string(os.PathListSeparator)+os.Getenv("PATH"))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = commandGrace
	if err := cmd.Start(); err != nil {
		return err
	}
	// The command stays in flowd's process group so that it can use the terminal, and
	// so needs a guard of its own. An interactive shell ignores TERM, but not HUP.
	hangUp, err := startGuard(`read -r line || { kill -s TERM "$TARGET"; kill -s HUP "$TARGET"; }`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		cancel()
		return errors.Join(err, cmd.Wait())
	}
	defer hangUp.release()

	switch err := cmd.Wait(); {
	case err == nil:
		return nil
	case s.Err() != nil:
		return s.Err()
	default:
		return fmt.Errorf("%s: %w", argv[0], err)
	}
}

// LinkKubectl makes a folder to put on PATH, with a link to kubectl if there is one.
// kubectl's own folder will not do, since the other programs in it could hide the user's.
func (b Binaries) LinkKubectl(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil || b.Kubectl == "" {
		return err
	}
	if err := os.Symlink(b.Kubectl, filepath.Join(dir, kubectl)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
