# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: deploy-on-webhook
spec:
  description: Rolls a tag out to the Deployments that run its image when a build announces it, and goes back if it does not come up.
  functions:
    repository(image): ${{ replacePattern(image, "(:[^:/@]+)?(@.+)?$", "") }}
    # The patch that gives containers an image each. images is a map by their names, since they may change places.
    setImages(deployment, images):
      - $for: i, container in deployment.spec.template.spec.containers
        $if: ${{ container.name in images }}
        op: replace
        path: /spec/template/spec/containers/${{ i }}/image
        value: ${{ images[container.name] }}
  triggers:
    - watch: {apiVersion: apps/v1, kind: Deployment, selector: example.com/deploy=webhook}
    # The body is like {"image": "registry.example.com/shop", "tag": "1.4.2"}. A sender can change only the tag.
    - id: deploy
      webhook: {secret: deploy-hook}
      if: ${{ any(self.spec.template.spec.containers, repository(.image) == request.json.image) }}
      steps:
        - let:
            name: ${{ self.metadata.name }}
            tag: ${{ string(request.json.tag ?? "") }}
            matching: ${{ filter(self.spec.template.spec.containers, repository(.image) == request.json.image) }}
        - let:
            old: ${{ fromPairs(map(matching, [.name, .image])) }}
            new: ${{ fromPairs(map(matching, [.name, request.json.image + ":" + tag])) }}
        - if: ${{ !(tag matches "^\\w[\\w.-]{0,127}$") }}
          uses: fail
          with: {reason: InvalidTag, message: "Delivery ${{ request.id }} has no valid tag."}
        - uses: patch-object
          with: {apiVersion: apps/v1, kind: Deployment, name: "${{ name }}", jsonPatch: "${{ setImages(self, new) }}"}
        - id: rollout
          timeout: 10m
          onError: continue
          uses: wait-for-condition
          with: {apiVersion: apps/v1, kind: Deployment, name: "${{ name }}"}
        - if: ${{ errors.rollout != nil }}
          steps:
            - uses: patch-object
              with: {apiVersion: apps/v1, kind: Deployment, name: "${{ name }}", jsonPatch: "${{ setImages(self, old) }}"}
            - uses: fail
              with: {reason: RolledBack, message: "The tag ${{ tag }} did not come up, and was taken back."}
