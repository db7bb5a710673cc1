# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: chart-per-tenant}
spec:
  description: Installs a Helm chart for each Cache, in that Cache's namespace.
  api:
    apiVersion: example.com/v1
    kind: Cache
    name: string | maxLength=53 pattern="^[a-z][-a-z0-9]*$" # As for a release and a Service.
    spec:
      megabytes: integer | default=64 minimum=16 maximum=4096
      isolated: boolean | default=true
    status:
      address: ${{ self.metadata.name }}.${{ self.metadata.namespace }}.svc:6379
  steps:
    - id: chart
      uses: render-helm
      with:
        chart: ./cache # Or oci://registry.example.com/charts/cache, with a version.
        release: ${{ self.metadata.name }}
        # Tenants choose only these. With all values open to them, they could have any image run.
        values:
          megabytes: ${{ self.spec.megabytes }}
          networkPolicy: {enabled: "${{ self.spec.isolated }}"}
    - uses: apply-object
      with:
        objects: ${{ steps.chart }}
