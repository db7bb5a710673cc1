description: >-
  The data group in which a port's iRule looks a request up. A key is a digest, since AS3 mishandles many characters
  that a path may have.
functions:
  recordKey(text): ${{ sha256(text)[:32] }}

  # A device takes a value of this length. A longer one may have the whole tenant refused.
  fitsRecord(orders): ${{ len(orders) <= 64512 }}

  # A route has its records again for each listener and hostname. No one route may fill the tenant.
  fitsTenant(candidates, places): ${{ len(places) * sum(candidates, len(.orders) + 60) <= 1000000 }}

  # The `placed` is what the routes put on each listener, by its id.
  recordsOf(port, placed):
    $merge:
      # A listener that is refused keeps its hostname. A broader one would serve it without what it asked for.
      - $for: hostname in port.hostnames
        ${{ recordKey(hostname) }}: listener
      - $for: [listener in port.listeners, "hostname, places in groupBy(placed[listener.id], .hostname)"]
        $merge: ${{ hostRecords(listener.hostname + " " + hostname, flatten(map(places, .candidates))) }}

  # One record bounds the prefixes that are worth a look. Those of one path are numbered by precedence.
  hostRecords(host, candidates):
    ${{ recordKey(host) }}: ${{ string(max(0, map(candidates, len(.path)))) }}
    $merge:
      - $for:
          - path, rivals in groupBy(candidates, .type + " " + .path)
          - position, candidate in sortBy(rivals, .order)
        ${{ recordKey(host + " " + path) }}.${{ position }}: ${{ candidate.orders }}
