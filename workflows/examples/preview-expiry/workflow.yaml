# yaml-language-server: $schema=../../../schema/workflow.schema.json
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata:
  name: preview-expiry
spec:
  description: Deletes preview namespaces when their time to live is over, with a warning to a webhook first.
  params:
    prefix: {default: preview-, description: Only a namespace whose name starts with this is ever deleted.}
    notice: {default: 4h, description: The least time between the warning and the deletion.}
    webhookSecret: {default: preview-webhook, description: A Secret in the workflow's namespace with the key url.}
  triggers:
    - watch:
        apiVersion: v1
        kind: Namespace
        selector: example.com/ttl # Such as 72h or 7d, from the namespace's creation.
        where: ${{ self.metadata.name startsWith params.prefix }}
  steps:
    - reason: BadTTL
      let:
        notice: ${{ duration(params.notice) }}
        expires: ${{ self.metadata.creationTimestamp + duration(self.metadata.labels["example.com/ttl"]) }}
    - if: ${{ reached(expires - notice) }}
      steps:
        # A new time to live gets a new warning. Nothing is deleted until the webhook has taken it.
        - id: warning
          once: ${{ expires }}
          steps:
            - id: webhook
              uses: get-object
              with: {apiVersion: v1, kind: Secret, namespace: "${{ workflow.namespace }}", name: "${{ params.webhookSecret }}"}
            - uses: http-request
              with:
                method: POST
                url: ${{ trim(fromBase64(steps.webhook.data.url)) }}
                json:
                  text: >-
                    The namespace ${{ self.metadata.name }} will be deleted at ${{ max(expires, now() + notice) }}.
                    To keep it, raise its label example.com/ttl.
            - id: sent
              uses: render-template
              with: {template: "${{ now() }}"}
        - if: ${{ reached(max(expires, steps.warning.sent + notice)) }}
          uses: delete-object # With no address, it deletes self.
