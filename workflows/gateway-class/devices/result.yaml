# Reads the `reply` to a POST, or to a question about its `task`. Success is code 200 for our tenant, and nothing less.
- let:
    body: ${{ reply.json }}
    result: ${{ find(body.results, .tenant == self.metadata.name) ?? body.results[0] ?? body }}
    succeeded: ${{ result.tenant == self.metadata.name && result.code == 200 }}
    running: >-
      ${{ task != nil && result.message != "task cancelled"
      && (reply.status == 202 || reply.status == 200 && result.code == 0) }}
    # Added up with +, since join() would have a secret in one part hide them all.
    said: >-
      ${{ reduce(flatten([result.message ?? omit, result.response ?? omit, result.errors ?? omit]),
      #acc + ": " + string(#), string(result.code ?? reply.status)) }}
    troubles:
      - $if: ${{ running }}
        reason: Deploying
        message: ${{ url }} is still applying the declaration
      - $if: ${{ result.code == 422 }}
        reason: Refused
        message: '${{ url }} refused the declaration: ${{ said }}'
      - reason: NotApplied
        message: '${{ url }} did not apply the declaration: ${{ said }}'

- id: out
  let:
    task: '${{ running && !succeeded ? task : nil }}'
    trouble: '${{ succeeded ? nil : troubles[0] }}'
