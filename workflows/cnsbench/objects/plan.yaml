# Gives result.objects: `objects` with only the first of each name. Fails if a PVC, workload or volume of someone else's is in the way.
- id: result
  uses: render-template
  with:
    template:
      objects: >-
        ${{ let ids = map(objects, join([.kind, .metadata.namespace, .metadata.name], "/"));
            let namesakes = groupBy(objects, ids[#index]);
            map(uniq(ids), namesakes[#][0]) }}

- for: wanted in steps.result.objects
  if: ${{ wanted.kind == "PersistentVolumeClaim" || wanted.metadata.annotations.role in ["workload", "volume"] }}
  steps:
    - id: foreign
      uses: list-objects
      with:
        apiVersion: ${{ wanted.apiVersion }}
        kind: ${{ wanted.kind }}
        namespace: ${{ wanted.metadata.namespace }}
        name: ${{ wanted.metadata.name }}
        where: ${{ !(object.metadata.annotations["flowd.dev/owner"] contains self.metadata.uid) }}
    - if: ${{ len(steps.foreign) > 0 }}
      uses: fail
      with:
        reason: NameTaken
        message: ${{ wanted.kind }} ${{ wanted.metadata.namespace }}/${{ wanted.metadata.name }} exists and is not this Benchmark's
