package deploy

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

// A kubelet plays that part for one Pod of flowd's Deployment, in a chroot and on the host's network.
type kubelet struct {
	image   image
	pod     corev1.Pod
	process *exec.Cmd
	log     string
}

const (
	patience = time.Minute
	// A kubelet gives this for a limit that is not set.
	allocatableMemory = 4_000_000_000
)

// start has the API server admit the Pod, runs it as the server returned it, and waits for its probes.
func (k *kubelet) start(ts *testscript.TestScript) {
	var deployment appsv1.Deployment
	ts.Check(yaml.Unmarshal([]byte(kubectl(ts, "get", "deployment", "flowd", "-o=yaml")), &deployment))
	pod := corev1.Pod{ObjectMeta: deployment.Spec.Template.ObjectMeta, Spec: deployment.Spec.Template.Spec}
	pod.APIVersion, pod.Kind, pod.GenerateName = "v1", "Pod", "flowd-"
	ts.Check(os.WriteFile(ts.MkAbs("pod.yaml"), lo.Must(yaml.Marshal(pod)), 0o600))
	k.pod = corev1.Pod{} // Decoding would keep what only the last Pod had.
	ts.Check(yaml.Unmarshal([]byte(kubectl(ts, "create", "-f=pod.yaml", "-o=yaml")), &k.pod))
	container := k.pod.Spec.Containers[0]

	cluster := lo.Must(clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG")))
	k.mount("/var/run/secrets/kubernetes.io/serviceaccount", map[string]string{
		"token":     kubectl(ts, "create", "token", k.pod.Spec.ServiceAccountName, "--bound-object-kind=Pod", "--bound-object-name="+k.pod.Name),
		"ca.crt":    string(cluster.CAData),
		"namespace": k.pod.Namespace,
	})
	k.syncVolumes(ts)
	server := lo.Must(url.Parse(cluster.Host))
	env := append(slices.Clone(k.image.Config.Env), "HOSTNAME="+k.pod.Name, "KUBERNETES_SERVICE_HOST="+server.Hostname(), "KUBERNETES_SERVICE_PORT="+server.Port())
	for _, variable := range container.Env {
		if from := variable.ValueFrom; from != nil && from.ResourceFieldRef != nil && from.ResourceFieldRef.Resource == "limits.memory" {
			variable.Value = fmt.Sprint(cmp.Or(container.Resources.Limits.Memory().Value(), allocatableMemory) / from.ResourceFieldRef.Divisor.Value())
		} else if from != nil {
			ts.Fatalf("this kubelet cannot work out $%s", variable.Name)
		}
		env = append(env, variable.Name+"="+variable.Value)
	}

	var user syscall.Credential
	if _, err := fmt.Sscanf(k.image.Config.User, "%d:%d", &user.Uid, &user.Gid); err != nil || user.Uid == 0 {
		ts.Fatalf("runAsNonRoot does not allow the image's user %q", k.image.Config.User)
	}
	log := lo.Must(os.OpenFile(k.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	argv := slices.Concat(k.image.Config.Entrypoint, container.Args)
	k.process = &exec.Cmd{
		Path: argv[0], Args: argv, Env: env, Dir: "/", Stdout: log, Stderr: log,
		SysProcAttr: &syscall.SysProcAttr{Chroot: k.image.root, Credential: &user, Pdeathsig: syscall.SIGKILL},
	}
	ts.Check(k.process.Start())
	for _, probe := range []*corev1.Probe{container.LivenessProbe, container.ReadinessProbe} {
		k.get(ts, probe.HTTPGet.Port.StrVal, probe.HTTPGet.Path, "")
	}
}

func (k *kubelet) syncVolumes(ts *testscript.TestScript) {
	for _, mount := range k.pod.Spec.Containers[0].VolumeMounts {
		volume := k.pod.Spec.Volumes[slices.IndexFunc(k.pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.EmptyDir != nil {
			k.mount(mount.MountPath, nil)
			lo.Must0(os.Chmod(filepath.Join(k.image.root, mount.MountPath), 0o777))
			continue
		}
		if volume.Secret != nil && mount.SubPath == "" {
			var source corev1.Secret
			optional := fmt.Sprint("--ignore-not-found=", volume.Secret.Optional != nil && *volume.Secret.Optional)
			ts.Check(yaml.Unmarshal([]byte(kubectl(ts, "get", "secret", volume.Secret.SecretName, optional, "-o=yaml")), &source))
			k.mount(mount.MountPath, lo.MapValues(source.Data, func(data []byte, _ string) string { return string(data) }))
			continue
		}
		if volume.ConfigMap == nil || mount.SubPath != "" {
			ts.Fatalf("this kubelet cannot keep %s up to date", mount.Name)
		}
		var source corev1.ConfigMap
		ts.Check(yaml.Unmarshal([]byte(kubectl(ts, "get", "configmap", volume.ConfigMap.Name, "-o=yaml")), &source))
		k.mount(mount.MountPath, source.Data)
	}
}

// mount writes as root, so the Pod's user can only read.
func (k *kubelet) mount(path string, files map[string]string) {
	folder := filepath.Join(k.image.root, path)
	lo.Must0(os.MkdirAll(folder, 0o755))
	for name, text := range files {
		lo.Must0(os.WriteFile(filepath.Join(folder, ".next"), []byte(text), 0o644))
		lo.Must0(os.Rename(filepath.Join(folder, ".next"), filepath.Join(folder, name)))
	}
}

// get waits for a 200 from a named port. It sends the token, unless that is empty.
func (k *kubelet) get(ts *testscript.TestScript, portName, path, token string) (body []byte) {
	ports := k.pod.Spec.Containers[0].Ports
	port := ports[slices.IndexFunc(ports, func(p corev1.ContainerPort) bool { return p.Name == portName })].ContainerPort
	client := http.Client{Timeout: patience}
	request := lo.Must(http.NewRequest(http.MethodGet, fmt.Sprintf("http://127.0.0.1:%d%s", port, path), nil))
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	var last error
	err := wait.PollUntilContextTimeout(context.Background(), 50*time.Millisecond, patience, true, func(context.Context) (bool, error) {
		var response *http.Response
		if response, last = client.Do(request); last != nil {
			return false, nil
		}
		defer response.Body.Close()
		if body, last = io.ReadAll(response.Body); response.StatusCode != http.StatusOK {
			last = fmt.Errorf("%s: %s: %s", path, response.Status, body)
		}
		return last == nil, nil
	})
	ts.Check(cmp.Or(last, err))
	return body
}

// stop expects a clean exit within the grace period.
func (k *kubelet) stop() error {
	if k.process == nil || k.process.Process == nil || k.process.ProcessState != nil {
		return nil
	}
	_ = k.process.Process.Signal(syscall.SIGTERM) // Wait says if it had ended.
	grace := time.Duration(*k.pod.Spec.TerminationGracePeriodSeconds) * time.Second
	defer time.AfterFunc(grace, func() { _ = k.process.Process.Kill() }).Stop()
	return k.process.Wait()
}

func kubectl(ts *testscript.TestScript, args ...string) string {
	ts.Check(ts.Exec("kubectl", append(args, "--namespace=flowd")...))
	return ts.ReadFile("stdout")
}
