description: Reads a ConfigMap of the library, or fails.
inputs:
  name: {description: The ConfigMap.}
  what: {description: "What it holds, for the message."}
steps:
  - id: found
    uses: get-object
    with: {apiVersion: v1, kind: ConfigMap, namespace: "${{ params.libraryNamespace }}", name: "${{ name }}", optional: true}

  - if: ${{ steps.found == nil }}
    uses: fail
    with:
      reason: NotInLibrary
      message: namespace ${{ params.libraryNamespace }} has no ConfigMap for the ${{ what }} ${{ name }}
outputs:
  configMap: ${{ steps.found }}
