#!/bin/sh
# usage: countdone.sh K
# Waits until at least K containers of the Pod $POD_NAME have ended. It runs in a parser's image,
# so it needs no more than awk, and curl or wget.
set -eu

wanted=${1:?usage: countdone.sh K}
account=${POD_WATCHER_DIR:-/var/run/secrets/kubernetes.io/podwatcher}
host=$KUBERNETES_SERVICE_HOST
case $host in *:*) host="[$host]" ;; esac
url="https://$host:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat "$account/namespace")/pods/$POD_NAME?pretty=false"

fetch() {
  header="Authorization: Bearer $(cat "$account/token")"
  if command -v curl >/dev/null; then
    curl -fsS --max-time 30 --cacert "$account/ca.crt" -H "$header" "$url"
  elif wget --help 2>&1 | grep -q -e --ca-certificate; then
    wget -q -T 30 -O - --ca-certificate "$account/ca.crt" --header "$header" "$url"
  else
    # BusyBox's wget cannot check a certificate, and some builds of it crash on -T.
    wget -q -O - --header "$header" "$url"
  fi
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

if ! command -v curl >/dev/null && ! command -v wget >/dev/null; then
  echo "countdone.sh: this image has neither curl nor wget" >&2
  exit 1
fi
until [ "$(fetch | ended)" -ge "$wanted" ]; do
  sleep "${POLL_SECONDS:-5}"
done
