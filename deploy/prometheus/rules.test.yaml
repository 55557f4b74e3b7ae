# promtool test rules deploy/prometheus/rules.test.yaml
rule_files: [rules.yaml]
tests:
  - name: a kill alerts for a quarter of an hour
    interval: 1m
    input_series:
      - {series: 'lastgood_last_kill_timestamp_seconds{service="guard"}', values: 0x19 1200x40}
      - {series: 'lastgood_last_kill_timestamp_seconds{service="calm"}', values: 0x60}
    alert_rule_test:
      - {alertname: LastgoodReleaseKilled, eval_time: 36m, exp_alerts: []}
      - alertname: LastgoodReleaseKilled
        eval_time: 21m
        exp_alerts:
          - exp_labels: {service: guard, severity: warning}
            exp_annotations:
              summary: A release of guard was killed; `lastgood history guard` says why
              runbook: docs/runbook.md#a-release-was-rolled-back

  - name: a short hold does not alert
    interval: 1m
    input_series:
      - {series: 'lastgood_rollout_held{service="guard"}', values: 1x60}
    alert_rule_test:
      - {alertname: LastgoodRolloutHeld, eval_time: 29m, exp_alerts: []}
      - alertname: LastgoodRolloutHeld
        eval_time: 31m
        exp_alerts:
          - exp_labels: {service: guard, severity: warning}
            exp_annotations:
              summary: The rollout of guard has waited 30 minutes for a person
              runbook: docs/runbook.md#a-rollout-waits-for-a-person

  - name: a silent gateway alerts and current ones do not
    interval: 1m
    input_series:
      - {series: 'lastgood_gateways{service="guard",state="silent"}', values: 0x4 1x20}
      - {series: 'lastgood_gateways{service="guard",state="current"}', values: 2x25}
    alert_rule_test:
      - {alertname: LastgoodGatewayNotFollowing, eval_time: 6m, exp_alerts: []}
      - alertname: LastgoodGatewayNotFollowing
        eval_time: 8m
        exp_alerts:
          - exp_labels: {service: guard, state: silent, severity: warning}
            exp_annotations:
              summary: A gateway of guard is silent, and may miss a kill
              runbook: docs/runbook.md#a-gateway-is-silent

  - name: one gateway without its lease is enough
    interval: 1m
    input_series:
      - {series: 'lastgood_gateway_lease_lost{service="guard",instance="a"}', values: 0x4 1x20}
      - {series: 'lastgood_gateway_lease_lost{service="guard",instance="b"}', values: 0x25}
    alert_rule_test:
      - {alertname: LastgoodRoutingLeaseLost, eval_time: 4m, exp_alerts: []}
      - alertname: LastgoodRoutingLeaseLost
        eval_time: 7m
        exp_alerts:
          - exp_labels: {service: guard, severity: critical}
            exp_annotations:
              summary: A gateway cannot confirm the routing of guard; it serves only stable, and no kill reaches it
              runbook: docs/runbook.md#a-gateway-is-silent

  - name: one console that reads Redis is enough
    interval: 1m
    input_series:
      - {series: 'lastgood_redis_up{instance="a"}', values: 0x20}
      - {series: 'lastgood_redis_up{instance="b"}', values: 1x9 0x10}
    alert_rule_test:
      - {alertname: LastgoodStatusUnknown, eval_time: 9m, exp_alerts: []}
      - alertname: LastgoodStatusUnknown
        eval_time: 13m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No console is both scraped and able to read Redis
              runbook: docs/runbook.md#end-the-exposure

  - name: a stalled controller matters only while a rollout runs
    interval: 1m
    input_series:
      - {series: 'lastgood_rollout_state{service="guard",state="canary"}', values: 1x60}
      - {series: 'lastgood_rollout_state{service="idle",state="canary"}', values: 0x60}
      - {series: 'lastgood_canary_last_look_timestamp_seconds{service="guard"}', values: 0+60x10 600x20}
    alert_rule_test:
      - {alertname: LastgoodControllerStalled, eval_time: 10m, exp_alerts: []}
      - alertname: LastgoodControllerStalled
        eval_time: 15m
        exp_alerts:
          - exp_labels: {service: guard, severity: critical}
            exp_annotations:
              summary: Nothing is judging the rollout of guard, so a breach would not roll it back
              runbook: docs/runbook.md#the-monitors-are-blind

  - name: a fifth skipped alerts and a hundredth does not
    interval: 1m
    input_series:
      - {series: 'lastgood_rollout_state{service="guard",state="canary"}', values: 1x60}
      - {series: 'lastgood_rollout_state{service="calm",state="canary"}', values: 1x60}
      - {series: 'lastgood_rollout_requests{service="guard",outcome="eligible"}', values: 0+100x60}
      - {series: 'lastgood_rollout_requests{service="guard",outcome="skipped"}', values: 0+20x60}
      - {series: 'lastgood_rollout_requests{service="calm",outcome="eligible"}', values: 0+100x60}
      - {series: 'lastgood_rollout_requests{service="calm",outcome="skipped"}', values: 0+1x60}
    alert_rule_test:
      - {alertname: LastgoodCoverageLow, eval_time: 10m, exp_alerts: []}
      - alertname: LastgoodCoverageLow
        eval_time: 30m
        exp_alerts:
          - exp_labels: {service: guard, severity: warning}
            exp_annotations:
              summary: 20% of the requests of guard are skipped or lost
              runbook: docs/runbook.md#the-monitors-are-blind

  - name: the backlogs of workers add up
    interval: 1m
    input_series:
      - {series: 'lastgood_shadow_backlog{service="guard",instance="a"}', values: 600x20}
      - {series: 'lastgood_shadow_backlog{service="guard",instance="b"}', values: 600x20}
    alert_rule_test:
      - {alertname: LastgoodShadowBacklog, eval_time: 4m, exp_alerts: []}
      - alertname: LastgoodShadowBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {service: guard, severity: warning}
            exp_annotations:
              summary: Shadow cannot keep up with guard
              runbook: docs/runbook.md#the-monitors-are-blind

  - name: only lasting failures to deliver alert
    interval: 1m
    input_series:
      - {series: 'lastgood_alert_deliveries_total{service="guard",to="slack",outcome="failed"}', values: 0+1x40}
      - {series: 'lastgood_alert_deliveries_total{service="calm",to="slack",outcome="failed"}', values: 0 1x40}
    alert_rule_test:
      - {alertname: LastgoodAlertsUndelivered, eval_time: 10m, exp_alerts: []}
      - alertname: LastgoodAlertsUndelivered
        eval_time: 20m
        exp_alerts:
          - exp_labels: {service: guard, to: slack, severity: critical}
            exp_annotations:
              summary: Alerts about guard are not reaching slack; rollback's log says why
              runbook: docs/integrations.md#delivery

  - name: only new unreadable records alert
    interval: 1m
    input_series:
      - {series: 'lastgood_records_set_aside{topic="exchanges"}', values: 3x20 4x20}
    alert_rule_test:
      - {alertname: LastgoodRecordsSetAside, eval_time: 19m, exp_alerts: []}
      - alertname: LastgoodRecordsSetAside
        eval_time: 22m
        exp_alerts:
          - exp_labels: {topic: exchanges, severity: warning}
            exp_annotations:
              summary: Records on exchanges cannot be read; check the seal keys and versions
              runbook: docs/runbook.md#the-monitors-are-blind
