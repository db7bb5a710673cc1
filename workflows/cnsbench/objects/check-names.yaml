description: Fails if a PVC, workload or volume of someone else's is in the way.
inputs:
  objects: {description: What is to be created.}
functions:
  idOf(object): ${{ object.kind }}/${{ object.metadata.namespace }}/${{ object.metadata.name }}

  # The first object of each name.
  distinct(objects): ${{ let namesakes = groupBy(objects, idOf(#)); objects | map(idOf(#)) | uniq() | map(first(namesakes[#])) }}
steps:
  - for: wanted in distinct(objects)
    if: ${{ wanted.kind == "PersistentVolumeClaim" || wanted.metadata.annotations.role in ["workload", "volume"] }}
    steps:
      - id: foreign
        uses: list-objects
        with:
          apiVersion: ${{ wanted.apiVersion }}
          kind: ${{ wanted.kind }}
          namespace: ${{ wanted.metadata.namespace }}
          name: ${{ wanted.metadata.name }}
          where: ${{ !madeFor(self, object) }}
      - if: ${{ !isEmpty(steps.foreign) }}
        uses: fail
        with:
          reason: NameTaken
          message: ${{ wanted.kind }} ${{ wanted.metadata.namespace }}/${{ wanted.metadata.name }} exists and is not this Benchmark's
outputs:
  distinct: ${{ distinct(objects) }}
