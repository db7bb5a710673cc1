#!/bin/sh
# usage: countdone.sh K
# Waits until at least K containers of the Pod $POD_NAME have ended.
set -eu

wanted=${1:?usage: countdone.sh K}
account=${POD_WATCHER_DIR:-/var/run/secrets/kubernetes.io/podwatcher}
host=$KUBERNETES_SERVICE_HOST
case $host in *:*) host="[$host]" ;; esac
url="https://$host:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat "$account/namespace")/pods/$POD_NAME?pretty=false"

fetch() {
  curl -fsS --max-time 30 --cacert "$account/ca.crt" -H "Authorization: Bearer $(cat "$account/token")" "$url"
}

# A container that has yet to start has not ended. One that succeeded and was restarted, as in a StatefulSet, has.
ended() {
  awk '{
    if (split($0, parts, /"containerStatuses":/) < 2) next
    sub(/"ephemeralContainerStatuses":.*/, "", parts[2])
    n = split(parts[2], states, /"state":/)
    for (i = 2; i <= n; i++)
      if (states[i] ~ /^[{]"terminated"/ || states[i] ~ /"lastState":[{]"terminated":[{]"exitCode":0[,}]/) count++
  } END { print count + 0 }'
}

if ! command -v curl >/dev/null; then
  echo "countdone.sh: this image has no curl" >&2
  exit 1
fi
until [ "$(fetch | ended)" -ge "$wanted" ]; do
  sleep "${POLL_SECONDS:-5}"
done
