# Says where the share of one backend `ref` goes: to its `pool`, or, if there is a `status`, to that answer.
- id: target
  uses: ./reference.yaml
  with: {ref: "${{ ref }}", from: "${{ from }}", kind: Service, granted: "${{ granted }}"}

- let:
    target: ${{ steps.target.out }}
    backend: ${{ backends[target.key + ":" + string(ref.port ?? 0)] }}
    faults:
      - $if: ${{ !target.rightKind }}
        reason: InvalidKind
        message: ${{ ref.kind }} ${{ target.key }} is not a Service.
      - $if: ${{ !target.permitted }}
        reason: RefNotPermitted
        message: No ReferenceGrant permits the use of Service ${{ target.key }}.
      - $if: ${{ backend == nil }}
        reason: BackendNotFound
        message: Service ${{ target.key }} does not exist.

- id: out
  let:
    weight: ${{ ref.weight ?? 1 }}
    fault: ${{ faults[0] ?? backend.fault }}
    pool: '${{ fault == nil ? backend.pool : nil }}'
    status: '${{ fault != nil ? 500 : backend.ready ? nil : 503 }}'
