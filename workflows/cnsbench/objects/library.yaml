# Gives `found`, the library's ConfigMap `name`, or fails and says `what` is missing.
- id: found
  uses: get-object
  with: {apiVersion: v1, kind: ConfigMap, namespace: "${{ params.libraryNamespace }}", name: "${{ name }}", optional: true}

- if: ${{ steps.found == nil }}
  uses: fail
  with:
    reason: NotInLibrary
    message: namespace ${{ params.libraryNamespace }} has no ConfigMap for the ${{ what }} ${{ name }}
