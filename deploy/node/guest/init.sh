# The first process of the virtual machine: it makes a cluster of one node. The machine stops if this ends.
set -eu
if [ $$ != 1 ] || [ "$0" != /srv/init.sh ]; then
  echo "This changes the kernel's settings, and is only for the test's virtual machine." >&2
  exit 1
fi
export PATH=/usr/sbin:/usr/bin HOME=/root KUBECONFIG=/srv/kubeconfig
cd /srv

mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mkdir -p /dev/pts /dev/shm /mnt /media /etc/cni/net.d
mount -t devpts pts /dev/pts
mount --make-rshared /

# The packages' own scripts, which never ran, would do this.
for name in iptables iptables-save iptables-restore; do ln -s xtables-nft-multi /usr/sbin/$name; done
echo root:x:0:0::/root:/bin/sh >/etc/passwd
echo 127.0.0.1 localhost node >/etc/hosts
touch /etc/resolv.conf
tr -d - </proc/sys/kernel/random/uuid >/etc/machine-id

/usr/sbin/modprobe -a virtio_net overlay nf_conntrack
hostname node
ip link set lo up
ip link set eth0 up
ip address add 10.0.2.15/24 dev eth0
ip route add default via 10.0.2.2
echo 1 >/proc/sys/net/ipv4/ip_forward
cp network.conflist /etc/cni/net.d

# start runs a service, and stops the machine if that ends.
start() {
  { "$@" 2>&1 | sed "s/^/$1: /"; echo "$1 has ended."; poweroff -f; } &
}

start containerd --config=containerd.toml
start etcd --data-dir=/run/etcd --log-level=error
start kube-apiserver --etcd-servers=http://127.0.0.1:2379 --service-cluster-ip-range=10.96.0.0/16 \
  --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC \
  --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=tls.key --service-account-signing-key-file=tls.key \
  --kubelet-preferred-address-types=InternalIP
for image in *.tar; do
  ctr --namespace=k8s.io --connect-timeout=5m images import "$image"
done
until kubectl get --raw=/readyz; do sleep 2; done

start kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 \
  --root-ca-file=tls.crt --service-account-private-key-file=tls.key
start kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
start kubelet --kubeconfig=kubeconfig --config=kubelet.yaml
start kube-proxy --kubeconfig=kubeconfig --conntrack-max-per-core=0
kubectl wait node/node --for=create --timeout=10m
kubectl wait node/node --for=condition=Ready --timeout=10m
kubectl wait serviceaccount/default --for=create --timeout=10m
runc --version
etcd --version
echo The node is ready.
wait
