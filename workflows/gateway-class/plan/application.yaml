description: Renders an iRule for each port of each Gateway, and puts the AS3 Application together.
imports: [./virtual-servers.yaml]
inputs:
  gateways: {description: The plans of the Gateways that are served.}
  placed: {description: "What the routes put on each listener, by its id."}
  pools: {description: The AS3 Pools by name.}
functions:
  # Exact hostnames come first, and then longer ones.
  narrowness(hostname): ['${{ hostname startsWith "*" }}', '${{ -len(hostname) }}']
steps:
  - let:
      ports:
        - $for:
            - gateway in gateways
            - listeners in gateway.listeners | filter(.usable) | groupBy(.port)
          name: ${{ gateway.name }}.${{ listeners[0].port }}
          number: ${{ listeners[0].port }}
          scheme: ${{ listeners[0].scheme }}
          addresses: ${{ gateway.addresses }}
          listeners: ${{ listeners }}

  - id: irules
    for: port in ports
    uses: render-template
    with:
      file: ./irule.tcl
      vars:
        scheme: ${{ port.scheme }}
        port: ${{ port.number }}
        listeners:
          - $for: listener in sortBy(port.listeners, narrowness(.hostname))
            hostname: ${{ listener.hostname }}
            hosts:
              - $for: places in placed[listener.id] | groupBy(.hostname) | values() | sortBy(narrowness(first(#).hostname))
                hostname: ${{ first(places).hostname }}
                candidates: ${{ places | map(.candidates) | flatten() | sortBy(.order) }}
outputs:
  application:
    class: Application
    template: generic
    $merge:
      - $for: i, port in ports
        $merge:
          - ${{ objectsOf(port, steps.irules[i]) }}
          - $for: name in poolsUsedBy(port, placed)
            ${{ name }}: ${{ pools[name] }}
