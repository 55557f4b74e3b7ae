# For hundreds of requests a second: small first steps, and each is decided in seconds.
kind: policy
service: example
routes: [POST /v1/check]
unit: header:X-User-Id
verdicts: {allowing: [allow], enforcing: [warn, block]}
stages:
  - {shadow: 25, for: 10m}
  - {canary: 1, for: 10m}
  - {canary: 5, for: 10m}
  - {canary: 25, for: 10m}
  - {canary: 50, for: 10m}
  - {canary: 100, for: 10m}
