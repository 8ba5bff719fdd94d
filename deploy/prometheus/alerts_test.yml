# Run with: promtool test rules alerts_test.yml
# In each case the fleet is well for ten minutes, and then is not.
rule_files: [alerts.yml]
evaluation_interval: 30s
tests:
  - interval: 30s
    input_series:
      - series: tenure_heartbeat_age_seconds{quantile="1"}
        values: 9+0x20 40+30x20
      - series: tenure_stale_after_seconds
        values: 30+0x41
    alert_rule_test:
      - {alertname: TenureHeartbeatOld, eval_time: 10m, exp_alerts: []}
      - alertname: TenureHeartbeatOld
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A host has been silent for longer than the stale threshold.
              runbook: docs/runbook.md#tenureheartbeatold

  - interval: 30s
    input_series:
      - series: tenure_lease_renew_seconds_bucket{le="0.1"}
        values: 0+100x20 2000+0x20
      - series: tenure_lease_renew_seconds_bucket{le="5"}
        values: 0+100x41
      - series: tenure_lease_renew_seconds_bucket{le="+Inf"}
        values: 0+100x41
      - series: tenure_renew_interval_seconds
        values: 10+0x41
    alert_rule_test:
      - {alertname: TenureRenewalsSlow, eval_time: 10m, exp_alerts: []}
      - alertname: TenureRenewalsSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The slowest renewals take over a quarter of the interval.
              runbook: docs/runbook.md#tenurerenewalsslow

  - interval: 30s
    input_series:
      - series: tenure_host_flaps_total
        values: 0+0x10 1+0x9 1+1x20
    alert_rule_test:
      - {alertname: TenureHostsFlapping, eval_time: 10m, exp_alerts: []}
      - alertname: TenureHostsFlapping
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Hosts keep dropping out and coming straight back.
              runbook: docs/runbook.md#tenurehostsflapping

  - interval: 30s
    input_series:
      - series: tenure_zero_row_writes_total{reason="not_owner"}
        values: 0+1x20 20+30x20
    alert_rule_test:
      - {alertname: TenureZeroRowWrites, eval_time: 10m, exp_alerts: []}
      - alertname: TenureZeroRowWrites
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Many writes by hosts are touching no row.
              runbook: docs/runbook.md#tenurezerorowwrites

  - interval: 30s
    input_series:
      - series: tenure_refusals_total{reason="draining"}
        values: 0+0x20 1+1x20
    alert_rule_test:
      - {alertname: TenureCreatesRefused, eval_time: 10m, exp_alerts: []}
      - alertname: TenureCreatesRefused
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Requests keep being refused for want of an eligible host.
              runbook: docs/runbook.md#tenurecreatesrefused

  - interval: 30s
    input_series:
      - series: tenure_queue_oldest_seconds
        values: 900+30x40
    alert_rule_test:
      - {alertname: TenureQueueSlow, eval_time: 10m, exp_alerts: []}
      - alertname: TenureQueueSlow
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A sandbox has been queued for over half an hour.
              runbook: docs/runbook.md#tenurequeueslow

  - interval: 30s
    input_series:
      - series: tenure_queue_length
        values: 9000+0x20 11000+0x20
    alert_rule_test:
      - {alertname: TenureQueueLong, eval_time: 10m, exp_alerts: []}
      - alertname: TenureQueueLong
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Over 10,000 sandboxes are queued.
              runbook: docs/runbook.md#tenurequeuelong

  - interval: 30s
    input_series:
      - series: tenure_brake_engaged
        values: 0+0x20 1+0x20
    alert_rule_test:
      - {alertname: TenureBrakeEngaged, eval_time: 10m, exp_alerts: []}
      - alertname: TenureBrakeEngaged
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The brake is on, so no lost sandbox is being replaced.
              runbook: docs/runbook.md#tenurebrakeengaged

  - interval: 1m
    input_series:
      - series: tenure_controllers_disagreeing
        values: 1+0x10 0+0x10 1+0x20
    alert_rule_test:
      - {alertname: TenureTimersDisagree, eval_time: 10m, exp_alerts: []}
      - alertname: TenureTimersDisagree
        eval_time: 40m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A controller's flags are not the fleet's timers.
              runbook: docs/runbook.md#tenuretimersdisagree

  - interval: 30s
    input_series:
      - series: tenure_store_up
        values: 1+0x20 0+0x20
    alert_rule_test:
      - {alertname: TenureDatabaseDown, eval_time: 10m, exp_alerts: []}
      - alertname: TenureDatabaseDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The controller's database is not taking writes.
              runbook: docs/runbook.md#tenuredatabasedown

  - interval: 30s
    input_series:
      - series: up{job="tenure"}
        values: 1+0x20 0+0x20
    alert_rule_test:
      - {alertname: TenureControllerDown, eval_time: 10m, exp_alerts: []}
      - alertname: TenureControllerDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, job: "tenure"}
            exp_annotations:
              summary: The controller cannot be scraped.
              runbook: docs/runbook.md#tenurecontrollerdown

  - interval: 30s
    input_series:
      - series: tenure_tls_certificate_expiry_timestamp_seconds
        values: 1210500+0x41
    alert_rule_test:
      - {alertname: TenureCertificateExpiring, eval_time: 10m, exp_alerts: []}
      - alertname: TenureCertificateExpiring
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: The controller's certificate expires within 14 days.
              runbook: docs/runbook.md#tenurecertificateexpiring

  - interval: 30s
    input_series:
      - series: tenure_store_errors_total{class="out_of_resources"}
        values: 0+0x20 1+1x20
    alert_rule_test:
      - {alertname: TenureDatabaseOutOfResources, eval_time: 10m, exp_alerts: []}
      - alertname: TenureDatabaseOutOfResources
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: critical, class: out_of_resources}
            exp_annotations:
              summary: The database is out of disk space, memory or connections.
              runbook: docs/runbook.md#tenuredatabaseoutofresources

  - interval: 30s
    input_series:
      - series: tenure_store_errors_total{class="bug"}
        values: 0+0x20 1+1x20
    alert_rule_test:
      - {alertname: TenureStatementsFailing, eval_time: 10m, exp_alerts: []}
      - alertname: TenureStatementsFailing
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, class: bug}
            exp_annotations:
              summary: The database is refusing statements of the controller's.
              runbook: docs/runbook.md#tenurestatementsfailing

  - interval: 30s
    input_series:
      - series: tenure_store_errors_total{class="outage"}
        values: 0+0x20 1+1x20
    alert_rule_test:
      - {alertname: TenureDatabaseUnsteady, eval_time: 10m, exp_alerts: []}
      - alertname: TenureDatabaseUnsteady
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, class: outage}
            exp_annotations:
              summary: The controller keeps losing its database.
              runbook: docs/runbook.md#tenuredatabaseunsteady

  - interval: 30s
    input_series:
      - series: tenure_store_errors_total{class="retry"}
        values: 0+0x20 90+90x20
    alert_rule_test:
      - {alertname: TenureDatabaseContended, eval_time: 10m, exp_alerts: []}
      - alertname: TenureDatabaseContended
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, class: retry}
            exp_annotations:
              summary: Transactions keep running into locks or time limits.
              runbook: docs/runbook.md#tenuredatabasecontended

  - interval: 30s
    input_series:
      - series: tenure_sandboxes_unconfirmed
        values: 0+0x9 1+0x20
      - series: tenure_hosts_refused
        values: 0+0x9 1+0x20
      - series: tenure_power_fences_failing
        values: 0+0x9 1+0x20
    alert_rule_test:
      - {alertname: TenureSandboxesUnconfirmed, eval_time: 6m, exp_alerts: []}
      - alertname: TenureSandboxesUnconfirmed
        eval_time: 8m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Sandboxes cannot be replaced until their host is confirmed off.
              runbook: docs/runbook.md#tenuresandboxesunconfirmed
      - {alertname: TenureHostsRefused, eval_time: 9m, exp_alerts: []}
      - alertname: TenureHostsRefused
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Hosts are being refused for want of a valid token.
              runbook: docs/runbook.md#tenurehostsrefused
      - {alertname: TenurePowerFenceFailing, eval_time: 4m, exp_alerts: []}
      - alertname: TenurePowerFenceFailing
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: A host could not be switched off, and is barred.
              runbook: docs/runbook.md#tenurepowerfencefailing

  - interval: 1m
    input_series:
      - series: tenure_tokens_expiring
        values: 0 0 2 2
    alert_rule_test:
      - {alertname: TenureTokensExpiring, eval_time: 1m, exp_alerts: []}
      - alertname: TenureTokensExpiring
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A token is near its expiry.
              runbook: docs/runbook.md#tenuretokensexpiring
