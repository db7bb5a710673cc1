package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
)

// The components' files, relative to the workspace in which they run.
const (
	certificateFile      = "server.crt"
	keyFile              = "server.key"
	tokenFile            = "tokens.csv"
	auditPolicyFile      = "audit-policy.yaml"
	auditLogFile         = "audit.log"
	adminKubeconfig      = "kubeconfig"
	controllerKubeconfig = "controllers.kubeconfig"

	// etcd asks for no credentials, so it listens on sockets in the private folder and
	// not on a port that any user can reach. It wants their names to look like host:port.
	etcdSocket     = "etcd:0"
	etcdPeerSocket = "etcd-peer:0"
)

const loopback = "127.0.0.1"

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived, ResponseStarted]
rules: [{level: Metadata}]
`

func etcdArgs() []string {
	return []string{
		"--data-dir=etcd-data",
		"--unsafe-no-fsync",
		"--listen-client-urls=unix://" + etcdSocket,
		"--advertise-client-urls=unix://" + etcdSocket,
		"--listen-peer-urls=unix://" + etcdPeerSocket,
		"--initial-advertise-peer-urls=unix://" + etcdPeerSocket,
		"--initial-cluster=default=unix://" + etcdPeerSocket,
		// The only member still waits out an election before it serves.
		"--heartbeat-interval=100",
		"--election-timeout=500",
	}
}

func apiServerArgs(port int, options Options) []string {
	args := []string{
		"--etcd-servers=unix://" + etcdSocket,
		"--bind-address=" + loopback,
		"--advertise-address=" + loopback,
		"--secure-port=" + strconv.Itoa(port),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + certificateFile,
		"--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile,
		"--authorization-mode=RBAC",
		"--allow-privileged",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + keyFile,
		"--service-account-signing-key-file=" + keyFile,
		// It would refuse Pods until a controller has given their namespace a ServiceAccount.
		"--disable-admission-plugins=ServiceAccount",
		// Some distributions have it on, and rights that pass here should pass there.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
		"--profiling=false",
	}
	if options.AuditLog {
		// The size, in megabytes, keeps the log from being rotated under its reader.
		args = append(args, "--audit-policy-file="+auditPolicyFile, "--audit-log-path="+auditLogFile, "--audit-log-maxsize=1000000")
	}
	if options.Frugal {
		args = append(args, "--enable-priority-and-fairness=false", "--max-requests-inflight=0",
			"--max-mutating-requests-inflight=0", "--disabled-metrics="+strings.Join(strings.Fields(busyMetrics), ","))
	}
	return args
}

// busyMetrics are those that the API server updates for nearly every request.
const busyMetrics = `apiserver_request_filter_duration_seconds apiserver_request_duration_seconds apiserver_response_sizes
	apiserver_request_sli_duration_seconds apiserver_admission_controller_admission_duration_seconds
	apiserver_admission_step_admission_duration_seconds apiserver_admission_step_admission_duration_seconds_summary
	authentication_duration_seconds authorization_duration_seconds etcd_request_duration_seconds`

const usualControllers = "garbagecollector,namespace,serviceaccount,pvc-protection,pv-protection,clusterrole-aggregation"

func controllerManagerArgs(options Options) []string {
	return []string{
		"--kubeconfig=" + controllerKubeconfig,
		"--secure-port=0",
		"--leader-elect=false",
		"--controllers=" + strings.Join(append([]string{usualControllers}, options.Controllers...), ","),
		"--kube-api-qps=1000",
		"--kube-api-burst=1000",
	}
}

// componentEnv inherits nothing, so that no HTTPS_PROXY, KUBECONFIG or ETCD_* gets in the way.
func componentEnv(dir string) []string {
	// Collecting garbage less often saves a little CPU at each start, for about 100 MB.
	env := []string{"HOME=" + dir, "TMPDIR=" + dir, "GOGC=400"}
	if runtime.GOARCH != "amd64" {
		env = append(env, "ETCD_UNSUPPORTED_ARCH="+runtime.GOARCH) // or etcd 3.4 refuses to start
	}
	return env
}

// A component is one running program of the control plane.
type component struct {
	process *os.Process
	killed  atomic.Bool
	exited  chan struct{}
}

// launch starts a component, whose death ends the sandbox.
func (s *Sandbox) launch(name, path string, args []string) (*component, error) {
	log, err := os.Create(s.path(name + ".log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := exec.Command(path, args...)
	cmd.Env = componentEnv(s.workspace.dir)
	if s.options.Frugal {
		cmd.Env = append(cmd.Env, "GOMAXPROCS=1")
	}
	cmd.Stdout, cmd.Stderr = log, log
	c := &component{exited: make(chan struct{})}
	err = s.workspace.start(cmd, func(error) {
		defer close(c.exited)
		if !c.killed.Load() && s.lifetime.Err() == nil {
			s.end(fmt.Errorf("%s stopped (%v)%s", name, cmd.ProcessState, logTail(log.Name())))
		}
	})
	if err != nil {
		return nil, fmt.Errorf("start %s: %w", name, err)
	}
	c.process = cmd.Process
	return c, nil
}

// kill ends the component without ending the sandbox. c is nil before the first launch, and after one that failed.
func (c *component) kill() {
	if c == nil {
		return
	}
	c.killed.Store(true)
	_ = c.process.Kill() // It fails only if the process has ended already.
	<-c.exited
}

// logTail returns the end of a log, indented, to follow an error's text.
func logTail(path string) string {
	const maxLines = 15
	text, _ := os.ReadFile(path)
	lines := strings.Split(strings.TrimSpace(string(text)), "\n")
	if lines[0] == "" {
		return ""
	}
	return "; its log ends:\n  " + strings.Join(lines[max(0, len(lines)-maxLines):], "\n  ")
}
