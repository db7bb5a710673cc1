# yaml-language-server: $schema=.flowd/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: NAME
spec:
  description: Serves a page for each Site.
  # This makes the CRD. Each Site is a subject, which the steps call self.
  api:
    apiVersion: example.com/v1
    kind: Site
    spec:
      text: string | required=true description="What the page says."
      replicas: integer | default=2 minimum=0
    status:
      available: ${{ steps.server.status.availableReplicas ?? 0 }}
  steps:
    - id: page
      uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ self.metadata.name }}"}
          data: {index.html: "${{ self.spec.text }}"}
    - id: server
      uses: apply-object
      with:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: "${{ self.metadata.name }}"}
          spec:
            replicas: ${{ self.spec.replicas }}
            selector:
              matchLabels: &labels {example.com/site: "${{ dnsName(self.metadata.name) }}"}
            template:
              metadata: {labels: *labels}
              spec:
                containers:
                  - {name: nginx, image: "nginx:stable", volumeMounts: [{name: page, mountPath: /usr/share/nginx/html}]}
                volumes:
                  - {name: page, configMap: {name: "${{ steps.page.metadata.name }}"}}
    # The Site's Ready condition is False while the run waits here.
    - id: rollout
      uses: wait-for-condition
      reason: RollingOut
      with: {apiVersion: apps/v1, kind: Deployment, name: "${{ steps.server.metadata.name }}"}
  # The page and the server go with the Site by themselves. This saves the text first.
  teardown:
    - uses: apply-object
      with:
        keep: true
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata:
            # The UID tells it from the archive of an earlier Site of this name.
            name: ${{ dnsName(self.metadata.name, self.metadata.uid) }}
            labels: {example.com/archive: "true"}
          data: {index.html: "${{ self.spec.text }}"}
