# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: migrate-then-roll
spec:
  description: Runs an app's migration once for each image before the app rolls, and generates its password once.
  triggers:
    - watch: {apiVersion: v1, kind: ConfigMap, selector: example.com/release=true} # With the key image.
  steps:
    - let:
        name: ${{ self.metadata.name }}
        labels: {example.com/app: "${{ dnsName(name) }}"}
        container: {name: app, envFrom: [{secretRef: {name: "${{ name }}"}}]}
    - id: password
      once: true
      uses: apply-object
      with:
        # The database outlives the release, so its password is never deleted or replaced.
        keep: true
        update: never
        object:
          apiVersion: v1
          kind: Secret
          metadata: {name: "${{ name }}"}
          stringData: {DATABASE_PASSWORD: "${{ randomString(32) }}"}
    # The app comes first, so that it is kept right while a migration runs or has failed.
    - id: migrated
      uses: list-objects
      with: {apiVersion: v1, kind: ConfigMap, owned: true}
    - after: ${{ !isEmpty(steps.migrated) }}
      uses: apply-object
      with:
        object:
          apiVersion: apps/v1
          kind: Deployment
          metadata: {name: "${{ name }}"}
          spec:
            selector: {matchLabels: "${{ labels }}"}
            template:
              metadata: {labels: "${{ labels }}"}
              spec:
                containers: [{$merge: "${{ container }}", image: "${{ steps.migrated[0].data.image }}"}]
    - id: migration
      once: ${{ self.data.image }}
      steps:
        - id: job
          uses: apply-object
          with:
            update: never
            object:
              apiVersion: batch/v1
              kind: Job
              metadata:
                name: ${{ dnsName(name, "migrate", sha256(self.data.image)[:8]) }}
              spec:
                activeDeadlineSeconds: 3600
                template:
                  spec:
                    restartPolicy: Never
                    containers: [{$merge: "${{ container }}", image: "${{ self.data.image }}", args: [migrate]}]
        - id: ended
          uses: wait-for-condition
          with:
            apiVersion: batch/v1
            kind: Job
            name: ${{ steps.job.metadata.name }}
            until: ${{ ready(object) || condition(object, "Failed").status == "True" }}
            message: The migration ${{ steps.job.metadata.name }} has not ended.
        - if: ${{ !ready(steps.ended) }}
          uses: fail
          with:
            reason: MigrationFailed
            message: The Job ${{ steps.job.metadata.name }} failed. To try again, delete it and run flowd trigger.
    - uses: apply-object
      with:
        object:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: "${{ dnsName(name, 'migrated') }}"}
          data: {image: "${{ self.data.image }}"}
