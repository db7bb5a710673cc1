#!/bin/sh
# Shows the SR-IOV workflow at work. Run it with: make demo
set -eu

# The demo installs CRDs and deletes objects, so it takes only the kubeconfig of a sandbox.
in_sandbox() {
  case ${KUBECONFIG-} in
    *:*) return 1 ;;
    /*/flowd-sandbox-*/* | /flowd-sandbox-*/*) ;;
    *) return 1 ;;
  esac
  grep -qsx 'current-context: flowd-sandbox' "$KUBECONFIG" && grep -q 'server: https://127\.0\.0\.1:' "$KUBECONFIG"
}
if ! in_sandbox; then
  echo "The demo runs only inside a sandbox: use make demo." >&2
  exit 2
fi
cd "$(dirname "$0")/.."

log=$(mktemp)
flowd=
finish() {
  status=$?
  if [ -n "$flowd" ]; then
    kill "$flowd" 2>/dev/null || true
    wait "$flowd" || true
  fi
  if [ "$status" -ne 0 ]; then
    echo "The demo did not finish. flowd's log:" >&2
    cat "$log" >&2
  fi
  rm -f "$log"
}
trap finish EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

say() { printf '\n== %s\n' "$*"; }

# show prints a command as it would be typed, and runs it.
show() {
  printf '$'
  for word; do
    case $word in
      *[!A-Za-z0-9_./=-]*) printf " '%s'" "$word" ;;
      *) printf ' %s' "$word" ;;
    esac
  done
  echo
  output=$("$@")
  printf '%s\n' "$output"
}

await() { kubectl wait --timeout=60s "$@" >/dev/null; }

kubectl apply -f testscripts/fixtures/sriov-network/crds >/dev/null
for namespace in sriov-network-operator team-a team-b; do
  kubectl create namespace "$namespace" >/dev/null
done
await --for=condition=Established crd --all

say "flowd runs a controller that is written in YAML. This one keeps a NetworkAttachmentDefinition (nad) for each SriovNetwork."
echo '$ bin/flowd run workflows/sriov-network &'
bin/flowd run workflows/sriov-network --kubeconfig "$KUBECONFIG" 2>"$log" &
flowd=$!

say "1. Create a network, and its attachment appears in team-a."
show cat demo/network.yaml
show kubectl apply -f demo/network.yaml
await --for=condition=Ready -f demo/network.yaml
show kubectl get sriovnetworks -A
show kubectl get nad fast -n team-a -o 'jsonpath={.spec.config}'
config=$output

say "2. Someone overwrites the attachment, and flowd repairs it."
show kubectl patch nad fast -n team-a --type merge -p '{"spec":{"config":"oops"}}' -o 'jsonpath={.spec.config}'
await --for="jsonpath={.spec.config}=$config" nad/fast -n team-a
show kubectl get nad fast -n team-a -o 'jsonpath={.spec.config}'

say "3. Move the network to team-b. The attachment follows, and the old one goes."
show kubectl patch -f demo/network.yaml --type merge -p '{"spec":{"networkNamespace":"team-b"}}'
await --for=create nad/fast -n team-b
await --for=delete nad/fast -n team-a
show kubectl get nad -A

say "4. Delete the network, and nothing is left behind."
show kubectl delete -f demo/network.yaml --timeout=60s
echo '$ kubectl get sriovnetworks,nad -A'
left=$(kubectl get sriovnetworks,nad -A)
if [ -n "$left" ]; then
  echo "$left"
  exit 1
fi

kill "$flowd"
wait "$flowd"
flowd=
say "This is what flowd logged meanwhile. The whole controller is in workflows/sriov-network."
cat "$log"
