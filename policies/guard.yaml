# The demo's policy. Its stages last seconds, where a real one's would last minutes or hours.
kind: policy
service: guard
routes: [POST /v1/check]
unit: header:X-User-Id
verdicts: {allowing: [allow], enforcing: [warn, block]}
slices:
  language: {from: "body:$.lang", values: [en, de, ja], critical: [de, ja]}
stages:
  - {shadow: 100, for: 5s}
  - {canary: 5, for: 5s}
  - {canary: 25, for: 4s}
  - {canary: 100, for: 4s}
