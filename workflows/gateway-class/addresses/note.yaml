description: >-
  Notes on the class which addresses its tenant may have on a device. A device would refuse the whole of another tenant
  that took one of them.
inputs:
  addresses: {description: The addresses.}
steps:
  - let:
      text: ${{ addresses | uniq() | sort() | join(",") }}

  - if: ${{ text != (self.metadata.annotations["flowd.dev/addresses"] ?? "") }}
    uses: patch-object
    with:
      mergePatch:
        metadata:
          annotations:
            flowd.dev/addresses: '${{ text == "" ? null : text }}'
