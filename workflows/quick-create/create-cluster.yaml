# Creates the Cluster API objects, if all their names are free.
- id: newVCN
  if: ${{ self.spec.oci.network.createVCN }}
  uses: ./objects/new-vcn.yaml

- id: existingVCN
  if: ${{ !self.spec.oci.network.createVCN }}
  uses: ./objects/existing-vcn.yaml
  with: {inputs: "${{ inputs }}"}

- id: cluster
  uses: ./objects/cluster.yaml
  with: {inputs: "${{ inputs }}", networkSpec: "${{ steps.newVCN.spec ?? steps.existingVCN.spec }}"}

- id: machines
  uses: ./objects/machines.yaml
  with: {inputs: "${{ inputs }}"}

- id: ocne
  uses: ./objects/ocne.yaml
  with: {inputs: "${{ inputs }}"}

- let:
    objects: ${{ concat(steps.cluster.objects, steps.machines.objects, steps.ocne.objects) }}

- id: live
  for: object in objects
  uses: get-object
  with: {apiVersion: "${{ object.apiVersion }}", kind: "${{ object.kind }}", name: "${{ object.metadata.name }}", optional: true}

# Half a cluster would already cost money, so every name is checked before anything is made.
- let:
    taken: >-
      ${{ filter(steps.live, # != nil &&
            fromJSON(.metadata.annotations["flowd.dev/owner"] ?? "{}").subject.uid != self.metadata.uid) }}

- if: ${{ len(taken) > 0 }}
  uses: fail
  with:
    reason: NameTaken
    message: 'These exist already in namespace ${{ self.metadata.namespace }}: ${{ join(map(taken, .kind + " " + .metadata.name), ", ") }}'

# What an interrupted run made is not applied again: the provider may have written its ids there since.
- id: create
  reason: CreateFailed
  uses: apply-object
  with:
    objects: ${{ filter(objects, steps.live[#index] == nil) }}
    keep: true
