description: Renders an iRule for each port of each Gateway, and puts the AS3 Application together.
imports: [./virtual-servers.yaml, ./records.yaml]
inputs:
  gateways: {description: The plans of the Gateways that are served.}
  placed: {description: "What the routes put on each listener, by its id."}
  pools: {description: The AS3 Pools by name.}
steps:
  - let:
      ports:
        - $for:
            - gateway in gateways
            - listeners in gateway.listeners | filter(.usable) | groupBy(.port)
          $let:
            name: ${{ gateway.name }}.${{ listeners[0].port }}
          name: ${{ name }}
          group: ${{ shorten("routes." + name, 100, ".") }}
          number: ${{ listeners[0].port }}
          scheme: ${{ listeners[0].scheme }}
          addresses: ${{ gateway.addresses.usable }}
          listeners: ${{ listeners }}
          hostnames: ${{ gateway.listeners | filter(.port == listeners[0].port) | map(.hostname) }}

  - id: irules
    for: port in ports
    uses: render-template
    with:
      file: ./irule.tcl
      vars: {scheme: "${{ port.scheme }}", port: "${{ port.number }}", group: "${{ port.group }}"}
outputs:
  application:
    class: Application
    template: generic
    $merge:
      - $for: i, port in ports
        $merge:
          - ${{ objectsOf(port, steps.irules[i], recordsOf(port, placed)) }}
          - $for: name in port.listeners | map(map(placed[.id], .pools)) | flatten()
            ${{ name }}: ${{ pools[name] }}
