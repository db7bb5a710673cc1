# The AS3 Application: what each port of the served `gateways` needs.
- id: gateways
  for: gateway in filter(gateways, .served)
  steps:
    - id: ports
      for: port, listeners in gateway.listeners | filter(.usable) | groupBy(.port)
      uses: ./port.yaml
      with:
        gateway: ${{ gateway }}
        listeners: ${{ listeners }}
        placed: ${{ placed }}
        pools: ${{ pools }}

- id: out
  let:
    application:
      class: Application
      template: generic
      $merge: ${{ steps.gateways | map(.ports) | flatten() | map(.out.objects) }}
