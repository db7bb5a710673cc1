description: Writes the class's status.
imports: [./supported.yaml]
steps:
  - id: crds
    steps:
      - id: classes
        uses: get-object
        with: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: gatewayclasses.gateway.networking.k8s.io, optional: true}
      - id: others
        for: plural in ["gateways", "httproutes", "referencegrants"]
        uses: get-object
        with: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: "${{ plural }}.gateway.networking.k8s.io", optional: true}

  - let:
      name: ${{ self.metadata.name }}
      reserved: [class, id, label, remark, target, constants, controls, scratch]
      unlisted: '${{ unlistedFields(self.spec, {controllerName: true, description: true}) }}'
      refusals:
        - $if: ${{ !isEmpty(unlisted) }}
          reason: InvalidParameters
          message: ${{ notSupported(unlisted) }}
        - $if: ${{ !(name matches "^[a-z]") || len(name) > 64 || name in reserved }}
          reason: Unsupported
          message: >-
            The class names an AS3 tenant, so its name must begin with a letter, have at most 64 characters
            and be none of ${{ join(reserved, ", ") }}.
      installed: |-
        ${{ concat([steps.crds.classes], steps.crds.others)
            | map(.metadata.annotations["gateway.networking.k8s.io/bundle-version"] ?? "unmarked") | uniq() }}
      known: ${{ all(installed, replacePattern(#, `\.[^.]*$|\.\d+-.*`, "") in versions()) }}
      # The standard CRDs of v1.2 have no place for the features.
      places: ${{ keys(find(steps.crds.classes.spec.versions, .name == "v1").schema.openAPIV3Schema.properties.status.properties) }}

  - uses: set-status
    with:
      conditions:
        - {type: Accepted, status: "${{ isEmpty(refusals) }}", $merge: "${{ first(refusals) }}"}
        - type: SupportedVersion
          status: ${{ known }}
          $merge:
            $if: ${{ !known }}
            reason: UnsupportedVersion
            message: The CRDs are ${{ join(installed, " and ") }}, and are served as far as ${{ join(versions(), ", ") }} go.
      fields:
        $merge:
          - $for: field in filter(places, {# == "supportedFeatures"})
            ${{ field }}: '${{ map(features(), ({name: #})) }}'
outputs:
  accepted: ${{ isEmpty(refusals) }}
  canBeTenant: ${{ none(refusals, .reason == "Unsupported") }}
