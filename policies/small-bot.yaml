# For a request every five seconds or so: few stages and wider limits, to ship in a working day.
kind: policy
service: example
routes: [POST /v1/check]
unit: header:X-User-Id
verdicts: {allowing: [allow], enforcing: [warn, block]}
checks: {overblocking: 0.03, errors: 0.02, latency: 1.5}
blind_after: 5m
stages:
  - {shadow: 100, for: 1h}
  - {canary: 25, for: 1h}
  - {canary: 100, for: 1h}
