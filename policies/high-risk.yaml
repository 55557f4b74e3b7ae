# For a service whose mistakes are costly: tight limits, long stages, and a person at each step.
kind: policy
service: example
routes: [POST /v1/check]
unit: header:X-User-Id
verdicts: {allowing: [allow], enforcing: [warn, block]}
checks: {weakening: 0.02, downgrade: 0.02, errors: 0.005}
coverage: 0.99
false_promotions: 0.01
max_exposure: 50 # No stage goes beyond it, so promotion needs approval too.
stages:
  - {shadow: 100, for: 1d}
  - {canary: 1, for: 4h, approval: true}
  - {canary: 10, for: 4h, approval: true}
  - {canary: 50, for: 1d, approval: true}
