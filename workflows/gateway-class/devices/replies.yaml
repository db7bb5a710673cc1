description: What a device's reply means.
functions:
  # The reply is to a POST, or to a question about its task. Success is code 200 for our tenant, and nothing less.
  resultOf(reply, task, url, tenantName):
    $let:
      body: ${{ reply.json }}
      result: ${{ find(body.results, .tenant == tenantName) ?? body.results[0] ?? body }}
      succeeded: ${{ result.tenant == tenantName && result.code == 200 }}
      running: ${{ task != nil && result.message != "task cancelled" && (reply.status == 202 || reply.status == 200 && result.code == 0) }}
      # Added up with +, since join() would have a secret in one part hide them all.
      said: |-
        ${{ let parts = flatten([result.message ?? omit, result.response ?? omit, result.errors ?? omit]);
            reduce(parts, #acc + ": " + string(#), string(result.code ?? reply.status)) }}
      troubles:
        - $if: ${{ running }}
          reason: Deploying
          message: ${{ url }} is still applying the declaration
        - $if: ${{ result.code == 422 }}
          reason: Refused
          message: '${{ url }} refused the declaration: ${{ said }}'
        - reason: NotApplied
          message: '${{ url }} did not apply the declaration: ${{ said }}'
    task: '${{ running && !succeeded ? task : nil }}'
    trouble: '${{ succeeded ? nil : first(troubles) }}'
