description: Sets the class's Accepted condition.
steps:
  - let:
      name: ${{ self.metadata.name }}
      reserved: [class, id, label, remark, target, constants, controls, scratch]
      refusals:
        - $if: ${{ self.spec.parametersRef != nil }}
          reason: InvalidParameters
          message: No kind of parametersRef is supported.
        - $if: ${{ !(name matches "^[a-z]") || len(name) > 64 || name in reserved }}
          reason: Unsupported
          message: >-
            The class names an AS3 tenant, so its name must begin with a letter, have at most 64 characters
            and be none of ${{ join(reserved, ", ") }}.

  - uses: set-status
    with:
      conditions:
        - {type: Accepted, status: "${{ isEmpty(refusals) }}", $merge: "${{ first(refusals) }}"}
outputs:
  accepted: ${{ isEmpty(refusals) }}
  canBeTenant: ${{ none(refusals, .reason == "Unsupported") }}
