# Alerts on lastgood itself. Do not route them to lastgood's own kill trigger.
# Every console reports the same status, hence `max by`.
groups:
  - name: lastgood
    rules:
      - record: service:lastgood_rollout_running:max
        expr: max by (service) (lastgood_rollout_state{state=~"shadow|canary"})

      - alert: LastgoodReleaseKilled
        expr: time() - max by (service) (lastgood_last_kill_timestamp_seconds) < 900
        labels: {severity: warning}
        annotations:
          summary: "A release of {{ $labels.service }} was killed; `lastgood history {{ $labels.service }}` says why"
          runbook: docs/runbook.md#a-release-was-rolled-back

      - alert: LastgoodRolloutHeld
        expr: max by (service) (lastgood_rollout_held) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The rollout of {{ $labels.service }} has waited 30 minutes for a person"
          runbook: docs/runbook.md#a-rollout-waits-for-a-person

      - alert: LastgoodGatewayNotFollowing
        expr: max by (service, state) (lastgood_gateways{state!="current"}) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "A gateway of {{ $labels.service }} is {{ $labels.state }}, and may miss a kill"
          runbook: docs/runbook.md#a-gateway-is-silent

      - alert: LastgoodRoutingLeaseLost
        expr: max by (service) (lastgood_gateway_lease_lost) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "A gateway cannot confirm the routing of {{ $labels.service }}; it serves only stable, and no kill reaches it"
          runbook: docs/runbook.md#a-gateway-is-silent

      - alert: LastgoodStatusUnknown
        expr: absent(lastgood_redis_up == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No console is both scraped and able to read Redis
          runbook: docs/runbook.md#end-the-exposure

      - alert: LastgoodControllerStalled
        expr: |
          service:lastgood_rollout_running:max == 1
          unless on (service) time() - lastgood_canary_last_look_timestamp_seconds < 120
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nothing is judging the rollout of {{ $labels.service }}, so a breach would not roll it back"
          runbook: docs/runbook.md#the-monitors-are-blind

      - alert: LastgoodCoverageLow
        expr: |
          sum by (service) (delta(lastgood_rollout_requests{outcome=~"skipped|lost"}[10m]))
            / sum by (service) (delta(lastgood_rollout_requests{outcome="eligible"}[10m]) > 0) > 0.05
          and on (service) service:lastgood_rollout_running:max == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests of {{ $labels.service }} are skipped or lost"
          runbook: docs/runbook.md#the-monitors-are-blind

      - alert: LastgoodShadowBacklog
        expr: sum by (service) (lastgood_shadow_backlog) > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Shadow cannot keep up with {{ $labels.service }}"
          runbook: docs/runbook.md#the-monitors-are-blind

      - alert: LastgoodRecordsSetAside
        expr: max by (topic) (delta(lastgood_records_set_aside[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Records on {{ $labels.topic }} cannot be read; check the seal keys and versions"
          runbook: docs/runbook.md#the-monitors-are-blind

      - alert: LastgoodAlertsUndelivered
        expr: sum by (service, to) (increase(lastgood_alert_deliveries_total{outcome!="sent"}[10m])) > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "Alerts about {{ $labels.service }} are not reaching {{ $labels.to }}; rollback's log says why"
          runbook: docs/integrations.md#delivery
