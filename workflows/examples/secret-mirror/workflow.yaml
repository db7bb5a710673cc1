# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: secret-mirror
spec:
  description: Copies a Secret to the namespaces that the selector in its annotation picks.
  params:
    # Whoever can write a Secret here can put one in any namespace.
    source: {default: shared, description: The namespace of the Secrets to copy.}
  triggers:
    - watch:
        apiVersion: v1
        kind: Secret
        namespace: ${{ params.source }}
        where: ${{ "example.com/mirror-to" in self.metadata.annotations }}
  steps:
    - let:
        selector: ${{ trim(self.metadata.annotations["example.com/mirror-to"]) }}
    - id: targets
      uses: list-objects
      with:
        apiVersion: v1
        kind: Namespace
        # An empty selector would pick every namespace. Null picks none.
        selector: '${{ selector == "" ? null : selector }}'
        where: ${{ ready(object) && object.metadata.name != params.source }}
    - for: target in steps.targets
      # A namespace that refuses its copy must not stop others' from being taken back.
      onError: continue
      uses: apply-object
      with:
        update: recreate # A Secret's type cannot be changed.
        object:
          apiVersion: v1
          kind: Secret
          metadata:
            name: ${{ self.metadata.name }}
            namespace: ${{ target.metadata.name }}
          type: ${{ self.type ?? omit }}
          data: ${{ self.data ?? omit }}
