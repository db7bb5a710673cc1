# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: vendor-install}
spec:
  description: Keeps a vendor's install file applied, with changes of your own.
  params:
    replicas: {default: 2, description: How many Pods each of its Deployments has.}
  triggers:
    - watch: {apiVersion: v1, kind: ConfigMap, namespace: kube-system, selector: example.com/install=sweeper}
  steps:
    - id: file
      uses: render-template
      with: {file: upstream/install.yaml, literal: true, as: documents}
    - let:
        changes: {spec: {replicas: "${{ params.replicas }}"}}
    - for: object in steps.file
      uses: apply-object
      with:
        # The CRD holds users' objects, and the namespace may too.
        keep: ${{ object.kind in ["CustomResourceDefinition", "Namespace"] }}
        object: '${{ object.kind == "Deployment" ? merge(object, changes) : object }}'
