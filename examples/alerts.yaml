# Prometheus rules for `wgan serve`, with one run a day. Name this file under `rule_files`.
groups:
  - name: wgan
    rules:
      - alert: WganRunsHaveStopped
        expr: time() - wgan_last_success_timestamp_seconds > 36 * 3600
        annotations:
          summary: No run has reached a verdict for 36 hours. Check the schedule, and /runs.
      - alert: WganLastRunFailed
        expr: wgan_last_run_outcome{outcome="failed"} == 1
        annotations:
          summary: The last run failed. /runs gives its error.
      - alert: WganModelIsStale
        expr: wgan_served_model_age_seconds > 14 * 86400 and ignoring (outcome) wgan_last_run_outcome{outcome=~"blocked|staged"} == 1
        annotations:
          summary: The served model is two weeks old, and its successor is blocked or waits for approval.
      - alert: WganServerIsDown
        expr: absent(wgan_served_version)
        for: 10m
        annotations:
          summary: No server reports, so the other alerts cannot fire.
