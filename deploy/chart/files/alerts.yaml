# Example alerts, as a Prometheus rule file. The chart's PrometheusRule is made from it.
groups:
  - name: flowd
    rules:
      - alert: FlowdShardUnserved
        # The 1 is the number of shards. The chart fills it in.
        expr: (sum(flowd_shards_held) or vector(0)) < 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: A shard has no replica, so some or all subjects are not worked on.
          description: Look at flowd's Pods and their logs, and at the Leases in its namespace.

      - alert: FlowdWorkflowNotReady
        expr: min by (workflow) (flowd_workflow_ready) == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} is not ready.
          description: Its Ready condition gives the cause, such as a compile error, a missing CRD or a missing right.

      - alert: FlowdDeletesHeld
        expr: sum by (workflow) (flowd_deletes_held) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} holds {{ $value }} deletes.
          description: flowd status lists them with their cause. Undo that, or let them go with flowd approve.

      - alert: FlowdSubjectsFailing
        expr: sum by (workflow) (flowd_subjects{state="failed"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} has {{ $value }} failing subjects.
          description: flowd status shows the step and the cause for each.

      - alert: FlowdTicksFailing
        expr: >-
          sum by (workflow) (increase(flowd_runs_total{kind="tick", outcome="failed"}[1h])) > 0
          unless sum by (workflow) (increase(flowd_runs_total{kind="tick", outcome="finished"}[1h])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Ticks of workflow {{ $labels.workflow }} have failed in the last hour, and none has finished.
          description: flowd status shows the step and the cause.

      - alert: FlowdTicksLate
        expr: histogram_quantile(0.9, sum by (workflow, le) (rate(flowd_tick_lateness_seconds_bucket[15m]))) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Ticks of workflow {{ $labels.workflow }} start over a minute late.
          description: Its ticks may take longer than their interval, or flowd may be short of CPU. Jitter counts as lateness.

      - alert: FlowdDeliveriesRefused
        expr: sum by (workflow) (increase(flowd_deliveries_total{outcome=~"limited|failed"}[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} has turned deliveries away.
          description: The log gives the cause. A sender that does not retry, such as GitHub, must be told to send them again.

      - alert: FlowdQueueBacklog
        expr: sum by (workflow) (flowd_queue_depth) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} has {{ $value }} subjects in its queue.
          description: flowd_step_duration_seconds shows which step is slow. More shards and replicas share the work.

      - alert: FlowdWritesNeverSettle
        expr: sum by (workflow) (rate(flowd_writes_total[5m])) > 5
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.workflow }} has made over 5 writes a second for half an hour.
          description: A settled workflow writes nothing. This one may be fighting another controller over a field.
