description: Creates the Cluster API objects, if all their names are free.
imports: [./objects/cluster.yaml, ./objects/machines.yaml, ./objects/ocne.yaml]
inputs:
  settings: {description: "The principal, region, release, registry, CIDRs and apiVersions."}
  ociSubnets: {description: "What OCI says of an existing VCN's subnets, by id. Nil for a new VCN."}
functions:
  creatorOf(object): ${{ fromJSON(object.metadata.annotations["flowd.dev/owner"] ?? "{}").subject.uid }}
steps:
  # Where a let would pass over a field that the spec lacks, this step fails and names it.
  - id: objects
    uses: render-template
    with:
      template: |-
        ${{ concat(
          [cluster(self, settings), ociCluster(self, ociSubnets)],
          machineTemplates(self),
          map(self.spec.oci.workers, machineDeployment(self, #, settings)),
          [controlPlane(self, settings), workerConfig(self, settings)]
        ) }}

  - id: live
    for: object in steps.objects
    uses: get-object
    with: {apiVersion: "${{ object.apiVersion }}", kind: "${{ object.kind }}", name: "${{ object.metadata.name }}", optional: true}

  # Half a cluster would already cost money, so every name is checked before anything is made.
  - let:
      taken: "${{ filter(steps.live, # != nil && creatorOf(#) != self.metadata.uid) }}"

  - if: ${{ !isEmpty(taken) }}
    uses: fail
    with:
      reason: NameTaken
      message: 'These exist already in namespace ${{ self.metadata.namespace }}: ${{ join(map(taken, .kind + " " + .metadata.name), ", ") }}'

  # What an interrupted run made is not applied again: the provider may have written its ids there since.
  - id: create
    reason: CreateFailed
    uses: apply-object
    with:
      objects: ${{ filter(steps.objects, steps.live[#index] == nil) }}
      keep: true
