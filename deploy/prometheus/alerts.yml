# Alerts for Tenure. Each has a section of its name in docs/runbook.md.
groups:
  - name: tenure
    rules:
      - alert: TenureHeartbeatOld
        expr: >
          tenure_heartbeat_age_seconds{quantile="1"} > ignoring (quantile) tenure_stale_after_seconds
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A host has been silent for longer than the stale threshold.
          runbook: docs/runbook.md#tenureheartbeatold

      - alert: TenureRenewalsSlow
        expr: >
          histogram_quantile(0.99, rate(tenure_lease_renew_seconds_bucket[5m]))
          > tenure_renew_interval_seconds / 4
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The slowest renewals take over a quarter of the interval.
          runbook: docs/runbook.md#tenurerenewalsslow

      - alert: TenureHostsFlapping
        expr: increase(tenure_host_flaps_total[15m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: Hosts keep dropping out and coming straight back.
          runbook: docs/runbook.md#tenurehostsflapping

      - alert: TenureZeroRowWrites
        expr: sum without (reason) (increase(tenure_zero_row_writes_total[5m])) > 50
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: Many writes by hosts are touching no row.
          runbook: docs/runbook.md#tenurezerorowwrites

      - alert: TenureCreatesRefused
        expr: sum without (reason) (rate(tenure_refusals_total[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Requests keep being refused for want of an eligible host.
          runbook: docs/runbook.md#tenurecreatesrefused

      - alert: TenureQueueSlow
        expr: tenure_queue_oldest_seconds > 1800
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A sandbox has been queued for over half an hour.
          runbook: docs/runbook.md#tenurequeueslow

      - alert: TenureQueueLong
        expr: tenure_queue_length > 10000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Over 10,000 sandboxes are queued.
          runbook: docs/runbook.md#tenurequeuelong

      - alert: TenureBrakeEngaged
        expr: tenure_brake_engaged == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: The brake is on, so no lost sandbox is being replaced.
          runbook: docs/runbook.md#tenurebrakeengaged

      - alert: TenureTimersDisagree
        expr: tenure_controllers_disagreeing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A controller's flags are not the fleet's timers.
          runbook: docs/runbook.md#tenuretimersdisagree

      - alert: TenureDatabaseDown
        expr: tenure_store_up == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The controller's database is not taking writes.
          runbook: docs/runbook.md#tenuredatabasedown

      - alert: TenureDatabaseOutOfResources
        expr: increase(tenure_store_errors_total{class="out_of_resources"}[5m]) > 0
        labels: {severity: critical}
        annotations:
          summary: The database is out of disk space, memory or connections.
          runbook: docs/runbook.md#tenuredatabaseoutofresources

      - alert: TenureStatementsFailing
        expr: increase(tenure_store_errors_total{class="bug"}[5m]) > 0
        labels: {severity: warning}
        annotations:
          summary: The database is refusing statements of the controller's.
          runbook: docs/runbook.md#tenurestatementsfailing

      - alert: TenureDatabaseUnsteady
        expr: increase(tenure_store_errors_total{class="outage"}[2m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The controller keeps losing its database.
          runbook: docs/runbook.md#tenuredatabaseunsteady

      - alert: TenureDatabaseContended
        expr: rate(tenure_store_errors_total{class="retry"}[2m]) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Transactions keep running into locks or time limits.
          runbook: docs/runbook.md#tenuredatabasecontended

      - alert: TenureSandboxesUnconfirmed
        expr: tenure_sandboxes_unconfirmed > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Sandboxes cannot be replaced until their host is confirmed off.
          runbook: docs/runbook.md#tenuresandboxesunconfirmed

      - alert: TenureHostsRefused
        expr: tenure_hosts_refused > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Hosts are being refused for want of a valid token.
          runbook: docs/runbook.md#tenurehostsrefused

      - alert: TenurePowerFenceFailing
        expr: tenure_power_fences_failing > 0
        labels: {severity: critical}
        annotations:
          summary: A host could not be switched off, and is barred.
          runbook: docs/runbook.md#tenurepowerfencefailing

      - alert: TenureControllerDown
        expr: up{job="tenure"} == 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: The controller cannot be scraped.
          runbook: docs/runbook.md#tenurecontrollerdown

      - alert: TenureTokensExpiring
        expr: tenure_tokens_expiring > 0
        labels: {severity: warning}
        annotations:
          summary: A token is near its expiry.
          runbook: docs/runbook.md#tenuretokensexpiring

      - alert: TenureCertificateExpiring
        expr: (tenure_tls_certificate_expiry_timestamp_seconds > 0) - time() < 14 * 86400
        labels: {severity: warning}
        annotations:
          summary: The controller's certificate expires within 14 days.
          runbook: docs/runbook.md#tenurecertificateexpiring
