package sandbox

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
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
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

const (
	startTimeout = 3 * time.Minute
	portAttempts = 5
)

// Options configures a sandbox.
type Options struct {
	// AuditLog records each completed request as a line of JSON, at the Metadata level.
	AuditLog bool
	// Controllers names controllers of kube-controller-manager to run beside the usual ones.
	Controllers []string
	// Frugal suits tests that run side by side. It keeps each component to one core, so that the Go scheduler wakes no
	// idle threads, and turns off the API server's priority and fairness, its limits on requests in flight and its timings.
	Frugal bool
}

// Start returns once the API server is ready and the default namespace exists;
// the controllers follow within seconds, unless Options.Controllers has it wait for them.
// ctx limits only the start: the sandbox runs until Stop is called or this process ends.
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
	s := &Sandbox{binaries: binaries, options: options, workspace: w, port: port}
	s.etcd = newEtcdClient(s.path(etcdSocket))
	s.lifetime, s.end = context.WithCancelCause(context.Background())
	if err := s.boot(ctx); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) boot(ctx context.Context) error {
	if err := s.configure(); err != nil {
		return fmt.Errorf("configure the sandbox: %w", err)
	}
	if _, err := s.launch(etcd, s.binaries.Etcd, etcdArgs()); err != nil {
		return err
	}
	// The API server backs off for a second if it dials too early.
	err := s.await(ctx, etcd, func(context.Context) bool {
		_, err := os.Stat(s.path(etcdSocket))
		return err == nil
	})
	if err != nil {
		return err
	}
	if err := s.RestartAPIServer(ctx); err != nil || len(s.options.Controllers) == 0 {
		return err
	}
	// Only kube-controller-manager knows its controllers' names, and it refuses a wrong one by stopping.
	if err := s.AwaitControllers(ctx); err != nil {
		return fmt.Errorf("start the controllers %s: %w", strings.Join(s.options.Controllers, ", "), err)
	}
	return nil
}

// configure makes the sandbox's credentials, its own client and the components' files.
func (s *Sandbox) configure() error {
	certificate, key, err := newCertificate()
	if err != nil {
		return err
	}
	adminToken, controllerToken := rand.Text(), rand.Text()
	s.config = &rest.Config{
		Host:            "https://" + net.JoinHostPort(loopback, strconv.Itoa(s.port)),
		BearerToken:     adminToken,
		TLSClientConfig: rest.TLSClientConfig{CAData: certificate},
		QPS:             -1,
	}
	own := s.Config()
	own.UserAgent = "sandbox-readiness"
	client, err := rest.HTTPClientFor(own)
	if err != nil {
		return err
	}
	s.api = endpoint{client, own.Host, "application/yaml"}
	// The controllers have a user of their own, to tell them apart in the audit log.
	tokens := adminToken + ",admin,admin,system:masters\n" +
		controllerToken + ",system:kube-controller-manager,controllers,system:masters\n"
	return errors.Join(
		os.WriteFile(s.path(certificateFile), certificate, 0o600),
		os.WriteFile(s.path(keyFile), key, 0o600),
		os.WriteFile(s.path(tokenFile), []byte(tokens), 0o600),
		os.WriteFile(s.path(auditPolicyFile), []byte(auditPolicy), 0o600),
		clientcmd.WriteToFile(s.kubeconfig(own.Host, adminToken), s.path(adminKubeconfig)),
		clientcmd.WriteToFile(s.kubeconfig(own.Host, controllerToken), s.path(controllerKubeconfig)),
	)
}

// KubeconfigVia returns the text of an administrator's kubeconfig that names another URL, such as a proxy's.
func (s *Sandbox) KubeconfigVia(url string) ([]byte, error) {
	return clientcmd.Write(s.kubeconfig(url, s.config.BearerToken))
}

func (s *Sandbox) kubeconfig(url, token string) clientcmdapi.Config {
	const name = "flowd-sandbox"
	cluster := &clientcmdapi.Cluster{Server: url, CertificateAuthorityData: s.config.CAData}
	return clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name, Namespace: "default"}},
		CurrentContext: name,
	}
}

// newCertificate returns a self-signed certificate and its key, as PEM. The key both serves TLS and signs
// ServiceAccount tokens. It is ECDSA, which is far cheaper than RSA to generate and to sign with.
func newCertificate() (certificatePEM, keyPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "flowd-sandbox"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(1, 0, 0),
		IPAddresses:           []net.IP{net.ParseIP(loopback)},
		DNSNames:              []string{"localhost"},
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, nil, err
	}
	keyPEM, err = keyutil.MarshalPrivateKeyToPEM(key)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), keyPEM, err
}
