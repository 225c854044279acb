# Example alert rules for Prometheus. The runbook has an entry for each, under its name without "Onefold".
groups:
  - name: onefold
    rules:
      - alert: OnefoldServerDown
        expr: up{job="onefold"} == 0
        for: 2m
        annotations:
          summary: The server does not answer.
      - alert: OnefoldDatabaseDown
        expr: onefold_database_up == 0
        for: 2m
        annotations:
          summary: The server cannot write to the database.
      - alert: OnefoldSilentReconciler
        expr: time() - onefold_reconciler_last_round_timestamp_seconds > 300
        for: 1m
        annotations:
          summary: The reconciler has not finished a round.
      - alert: OnefoldApiErrors
        expr: increase(onefold_api_errors_total[1m]) > 0
        for: 3m
        annotations:
          summary: The API keeps answering with server errors.
      - alert: OnefoldFaults
        expr: increase(onefold_faults_total[5m]) > 0
        annotations:
          summary: Onefold logged an unexpected error.
      - alert: OnefoldMergesWaiting
        expr: onefold_oldest_unfinished_merge_seconds >= 1260
        for: 3m
        annotations:
          summary: A merge outlived its workflow.
      - alert: OnefoldEventsWaiting
        expr: onefold_oldest_unrouted_event_seconds >= 300
        for: 3m
        annotations:
          summary: Events are not being routed.
      - alert: OnefoldDeliveriesWaiting
        expr: onefold_oldest_due_delivery_seconds >= 300
        for: 3m
        annotations:
          summary: Due deliveries have no worker.
