package sandbox

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
)

const (
	startTimeout = 3 * time.Minute
	portAttempts = 5
)

// Options configures a sandbox.
type Options struct {
	// AuditLog records each completed request as a line of JSON, at the Metadata level.
	AuditLog bool
}

// Start returns once the API server is ready and the default namespace exists;
// the controllers follow within seconds. ctx limits only the start: the sandbox
// runs until Stop is called or this process ends.
func Start(ctx context.Context, binaries Binaries, options Options) (*Sandbox, error) {
	return startOnFreePort(ctx, binaries, options, freePort)
}

func startOnFreePort(ctx context.Context, binaries Binaries, options Options, pickPort func() (int, error)) (*Sandbox, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, startTimeout, fmt.Errorf("not ready after %v", startTimeout))
	defer cancel()
	for attempt := 1; ; attempt++ {
		port, err := pickPort()
		if err != nil {
			return nil, fmt.Errorf("find a free port: %w", err)
		}
		s, err := startOnPort(ctx, binaries, options, port)
		// Another process may take the port before the API server does, which only its log tells.
		if err == nil || attempt == portAttempts || !strings.Contains(err.Error(), syscall.EADDRINUSE.Error()) {
			return s, err
		}
	}
}

func freePort() (int, error) {
	listener, err := net.Listen("tcp", loopback+":0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}

func startOnPort(ctx context.Context, binaries Binaries, options Options, port int) (*Sandbox, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	w, err := newWorkspace(temp, "flowd-sandbox-")
	if err != nil {
		return nil, fmt.Errorf("prepare the sandbox's folder: %w", err)
	}
	s := &Sandbox{binaries: binaries, options: options, workspace: w}
	s.etcd = newEtcdClient(s.path(etcdSocket))
	s.lifetime, s.end = context.WithCancelCause(context.Background())
	if err := s.boot(ctx, port); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) boot(ctx context.Context, port int) error {
	if err := s.configure("https://" + net.JoinHostPort(loopback, strconv.Itoa(port))); err != nil {
		return fmt.Errorf("configure the sandbox: %w", err)
	}
	if _, err := s.launch(etcd, s.binaries.Etcd, etcdArgs()); err != nil {
		return err
	}
	// The API server backs off for a second if it dials too early.
	err := s.await(ctx, etcd, func(context.Context) error {
		_, err := os.Stat(s.path(etcdSocket))
		return err
	})
	if err != nil {
		return err
	}
	s.port = port
	return s.RestartAPIServer(ctx)
}

func (s *Sandbox) configure(server string) error {
	c, err := newCredentials()
	if err != nil {
		return err
	}
	s.config = &rest.Config{
		Host:            server,
		BearerToken:     c.adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: c.certificate},
		QPS:             -1,
	}
	own := s.Config()
	own.UserAgent = "sandbox-readiness"
	if s.client, err = rest.HTTPClientFor(own); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(s.path(certificateFile), c.certificate, 0o600),
		os.WriteFile(s.path(keyFile), c.key, 0o600),
		os.WriteFile(s.path(tokenFile), c.tokenFile(), 0o600),
		os.WriteFile(s.path(auditPolicyFile), []byte(auditPolicy), 0o600),
		c.writeKubeconfig(s.path(adminKubeconfig), server, c.adminToken),
		c.writeKubeconfig(s.path(controllerKubeconfig), server, c.controllerToken),
	)
}
