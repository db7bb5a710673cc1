//go:build linux

package node

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
)

const (
	qemu = "qemu-system-x86_64"
	// QEMU gives its guest this address.
	guestAddress = "10.0.2.15"
	// The NVMe disk is the system. The other is a tar of this run's files, among them the script that starts the rest.
	kernelArguments = `console=ttyS0 quiet panic=-1 mitigations=off root=/dev/nvme0n1 rootwait rw init=/bin/sh -- -c ` +
		`"/sbin/depmod && /sbin/modprobe virtio_blk && mount -t devtmpfs dev /dev && tar -xf /dev/vda -C /srv && exec sh /srv/init.sh"`
	// guest/init.sh prints this last.
	readyLine = "The node is ready."
)

// startVM returns when the machine's node is ready and has the images. The machine's changes to its disk are not kept.
func (h host) startVM(kubeconfig, programs string) {
	h.need(qemu, "mke2fs")
	system := h.system(programs)
	port := freePort()
	files := h.guestFiles(kubeconfig, port)
	machine := []string{"-nodefaults", "-display", "none", "-no-reboot", "-cpu", "max", "-smp", "2", "-m", "4G", "-kernel", filepath.Join(system, "vmlinuz")}
	accelerator := h.accelerator(machine)

	logPath := lo.Must(filepath.Abs(cacheFolder + "/console.log"))
	log := lo.Must(os.Create(logPath))
	defer log.Close()
	cmd := exec.CommandContext(h.ctx, qemu, slices.Concat(machine, []string{
		"-accel", accelerator, "-append", kernelArguments, "-serial", "stdio", "-snapshot",
		"-drive", "if=none,id=system,format=raw,file=" + filepath.Join(system, "disk"), "-device", "nvme,serial=system,drive=system",
		"-drive", "if=virtio,format=raw,file=" + files,
		// With restrict, the guest reaches neither the host nor anything beyond it.
		"-nic", fmt.Sprintf("user,model=virtio-net-pci,restrict=on,hostfwd=tcp:127.0.0.1:%d-%s:6443", port, guestAddress),
	})...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		h.Fatal(err)
	}
	running, ended := context.WithCancel(context.Background())
	go func() {
		_ = cmd.Wait() // It is killed when the test ends, and the log says why if it ends sooner.
		ended()
	}()
	h.Cleanup(func() { <-running.Done() })

	h.timed("boot with "+accelerator, func() {
		err := wait.PollUntilContextTimeout(running, time.Second, 2*patience, false, func(context.Context) (bool, error) {
			return strings.Contains(string(lo.Must(os.ReadFile(logPath))), readyLine), nil
		})
		if err != nil {
			h.Fatalf("the virtual machine stopped or never became ready; see %s", logPath)
		}
	})
}

// accelerator tries KVM, because some nested machines offer one that cannot run Linux. With no disk, a kernel that runs stops at once.
func (h host) accelerator(machine []string) string {
	ctx, cancel := context.WithTimeout(h.ctx, 10*time.Second)
	defer cancel()
	if exec.CommandContext(ctx, qemu, slices.Concat(machine, []string{"-accel", "kvm", "-append", "panic=-1"})...).Run() == nil {
		return "kvm"
	}
	// With a thread for each core, QEMU before 8.1 may run code that the kernel has just patched away, and the kernel panics.
	return "tcg,thread=single"
}

// system returns a folder with a kernel and a disk. Debian's cloud kernel has NVMe and ext4 built in, so it needs no initrd.
func (h host) system(programs string) string {
	packages := []string{"linux-image-cloud-amd64", "kmod", "mount", "iptables", "containerd", "runc", "containernetworking-plugins", "etcd-server"}
	packages = append(packages, "liblzma5") // kmod needs it for compressed modules, and does not depend on it.
	return h.cached("system", append(packages, debianRelease, kubernetesVersion), func(folder string) {
		root := h.debianRoot(packages...)
		for _, program := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kube-proxy", "kubelet", "kubectl"} {
			h.run("cp", filepath.Join(programs, program), filepath.Join(root, "usr/bin"))
		}
		h.run("mkdir", "-p", filepath.Join(root, "dev"), filepath.Join(root, "srv"))
		h.run("cp", lo.Must(filepath.Glob(filepath.Join(root, "boot/vmlinuz-*")))[0], filepath.Join(folder, "vmlinuz"))
		h.run("mke2fs", "-q", "-t", "ext4", "-d", root, filepath.Join(folder, "disk"), "8G")
	})
}

// guestFiles packs the folder guest, the images and new credentials. It also writes the host's kubeconfig.
func (h host) guestFiles(kubeconfig string, port int) string {
	folder := h.TempDir()
	lo.Must0(os.CopyFS(folder, os.DirFS("guest")))
	h.run("cp", append(h.images(), h.pauseImage(), folder)...)

	serviceAddress := net.ParseIP("10.96.0.1")
	certificate, key, err := cert.GenerateSelfSignedCertKey("127.0.0.1", []net.IP{serviceAddress}, nil)
	lo.Must0(err)
	token := rand.Text()
	for name, content := range map[string][]byte{"tls.crt": certificate, "tls.key": key, "tokens.csv": []byte(token + ",admin,admin,system:masters\n")} {
		lo.Must0(os.WriteFile(filepath.Join(folder, name), content, 0o600))
	}
	for path, port := range map[string]int{kubeconfig: port, filepath.Join(folder, "kubeconfig"): 6443} {
		lo.Must0(clientcmd.WriteToFile(clientcmdapi.Config{
			Clusters:       map[string]*clientcmdapi.Cluster{"vm": {Server: fmt.Sprint("https://127.0.0.1:", port), CertificateAuthorityData: certificate}},
			AuthInfos:      map[string]*clientcmdapi.AuthInfo{"vm": {Token: token}},
			Contexts:       map[string]*clientcmdapi.Context{"vm": {Cluster: "vm", AuthInfo: "vm"}},
			CurrentContext: "vm",
		}, path))
	}
	archive := filepath.Join(h.TempDir(), "files.tar")
	h.run("tar", "--create", "--file", archive, "--directory", folder, ".")
	return archive
}

func freePort() int {
	listener := lo.Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}
