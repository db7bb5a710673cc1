# Sets the class's Accepted condition. Gives `class.accepted` and `class.canBeTenant`.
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

- id: class
  let:
    accepted: ${{ len(refusals) == 0 }}
    canBeTenant: ${{ none(refusals, .reason == "Unsupported") }}

- uses: set-status
  with:
    conditions:
      - {type: Accepted, status: "${{ accepted }}", $merge: "${{ refusals[0] }}"}
