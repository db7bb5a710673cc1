description: Finds the parsers for a workload's object, and adds labels, containers and variables to it.
imports: [./collectors.yaml, ./pods.yaml]
inputs:
  workload: {description: An entry of spec.workloads.}
  object: {description: One of its manifests.}
  number: {description: The instance.}
  bundled: {description: "The ConfigMaps that the workload brings for the library, which may not be there yet."}
  scripts: {description: The outputs of scripts.yaml.}
steps:
  - let:
      files: ${{ outputFilesOf(self, workload, object) }}

  - id: files
    for: file in files
    steps:
      - let:
          name: ${{ orElse(file.parser, "null-parser") }}
      - id: installed
        uses: get-object
        with: {apiVersion: v1, kind: ConfigMap, namespace: "${{ params.libraryNamespace }}", name: "${{ name }}", optional: true}
      - id: found
        let:
          parser: ${{ steps.installed ?? find(bundled, .metadata.name == name) }}
      - if: ${{ isEmpty(parser.data) }}
        uses: fail
        with:
          reason: NotInLibrary
          message: namespace ${{ params.libraryNamespace }} has no ConfigMap with a script for the parser ${{ name }}

  - let:
      collectors:
        - $for: i, each in steps.files
          $value: ${{ collector(self, params, podOf(object), files, i, each.found.parser) }}
      mounts: ${{ mountsOf(object, collectors, scripts) }}
outputs:
  # The ConfigMaps that it mounts, and then the object.
  objects:
    - $for: mount in mounts
      $value: ${{ mount.configMap }}
    - ${{ merge(object, additionsTo(object, workload, number, collectors, mounts, params)) }}
