#!/bin/sh
# usage: ready.sh SELECTOR N [GROUP]
# Waits until N init containers have completed among the Pods of SELECTOR, and then until all those of
# the Pods of GROUP have. The selectors are URL-encoded. Native sidecars, which never complete, and
# containers named sync-container do not count.
set -eu

selector=${1:?usage: ready.sh SELECTOR N [GROUP]}
wanted=${2:?usage: ready.sh SELECTOR N [GROUP]}
group=${3:-}
account=${POD_WATCHER_DIR:-/var/run/secrets/kubernetes.io/podwatcher}
host=$KUBERNETES_SERVICE_HOST
case $host in *:*) host="[$host]" ;; esac
url="https://$host:$KUBERNETES_SERVICE_PORT/api/v1/namespaces/$(cat "$account/namespace")/pods?pretty=false"

# tally SELECTOR WHAT prints how many init containers are "completed" or "outstanding".
# A Pod that has no statuses yet is outstanding, and so is a request that failed.
tally() {
  curl -fsS --max-time 30 --cacert "$account/ca.crt" -H "Authorization: Bearer $(cat "$account/token")" "$url&labelSelector=$1" |
    awk -v what="$2" '
    # Only the spec shows which init containers are sidecars. It is the last one in the text before their statuses.
    function findIgnored(text,    n, parts, i) {
      split("", ignored)
      ignored["sync-container"] = 1
      n = split(text, parts, /"initContainers":/)
      text = parts[n]
      sub(/,"containers":.*/, "", text)
      n = split(text, parts, /,"image":/)
      for (i = 2; i <= n; i++)
        if (parts[i] ~ /"restartPolicy":"Always"/) ignored[lastName(parts[i - 1])] = 1
    }
    function lastName(text,    n, words) {
      n = split(text, words, /"/)
      return words[n - 1]
    }
    {
      pods = split($0, lists, /"initContainerStatuses":/)
      total["outstanding"] += split($0, unused, /"initContainers":/) - pods
      for (p = 2; p <= pods; p++) {
        findIgnored(lists[p - 1])
        statuses = lists[p]
        sub(/"containerStatuses":.*/, "", statuses)
        n = split(statuses, states, /,"state":/)
        for (i = 2; i <= n; i++)
          if (!(lastName(states[i - 1]) in ignored))
            total[states[i] ~ /^[{]"terminated":[{]"exitCode":0[,}]/ ? "completed" : "outstanding"]++
      }
    } END {
      if (NR == 0) total["outstanding"]++
      print total[what] + 0
    }'
}

if ! command -v curl >/dev/null; then
  echo "ready.sh: this image has no curl" >&2
  exit 1
fi
until [ "$(tally "$selector" completed)" -ge "$wanted" ]; do
  sleep "${POLL_SECONDS:-5}"
done
until [ -z "$group" ] || [ "$(tally "$group" outstanding)" -eq 0 ]; do
  sleep "${POLL_SECONDS:-5}"
done
