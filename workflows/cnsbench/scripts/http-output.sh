#!/bin/sh
# usage: http-output.sh FILE URL
# POSTs the file's bytes. If three tries fail it prints them and still succeeds: the measurement is then
# in the container's log, and a dead sink does not fail the workload.
set -eu

file=${1:?usage: http-output.sh FILE URL}
url=${2:?usage: http-output.sh FILE URL}
if [ ! -r "$file" ]; then
  echo "http-output.sh: cannot read $file" >&2
  exit 1
fi

for try in 1 2 3; do
  if curl -fsS --globoff --max-time 30 -o /dev/null -H 'Content-Type: application/json' --data-binary "@$file" --url "$url"; then
    exit 0
  fi
  [ "$try" -eq 3 ] || sleep "${POLL_SECONDS:-5}"
done
echo "http-output.sh: could not send $file, which follows" >&2
cat "$file"
