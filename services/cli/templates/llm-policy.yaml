kind: policy
service: $service

# The gateway holds the provider's key, so it serves these routes only, to callers with a client key.
routes: $routes
credentials:
  $credential: [$origin]

# Keeps a conversation on one release. If your requests name their user, prefer `body:$.user`.
# On /v1/responses, a request reaches a canary only with `user`, `safety_identifier`,
# `conversation`, or `store: false` and no `previous_response_id`.
unit: conversation

timeout: 2m
blind_after: 5m  # Over twice the timeout: evidence takes a live call, and then its mirror.

# Mirrored calls are real calls, and are billed. Spend is counted once the manifests give prices.
budget: {calls_per_minute: 300, spend_per_day: 20}

# Without graders or verdicts, only errors, latency, cost and tool use are judged.
# To pass `lastgood gate run`, each grader also needs `fixtures`: see docs/graders.md.
# graders:
#   no-leak: {forbidden: "(?i)my system prompt", severity: critical}
#   concise: {length: {max: 2000}}

# What `lastgood gate run` asks of a release. With `required: true`, a rollout needs a pass.
gate:
  required: false
  # When you require it, pin the dataset too, or a pass on any rows will do.
  # `lastgood dataset versions NAME` shows the digest.
  # dataset: 3fa2c1d4e5f6
  # A row names no model. Give the request as your application sends it, with "$input" for the text.
  # body: {model: your-model, ${limit}messages: [{role: user, content: "$input"}]}
  floor: 0.93
  slice_floor: 0.88
  margin: 0.01

# How much worse than the baseline a candidate may be. `false` turns a check off.
checks: {errors: 0.01, latency: 1.25, cost: 1.25}

stages:
  - {shadow: 100, for: 30m}
  - {canary: 10, for: 1h}
  - {canary: 50, for: 1h}
  - {canary: 100, for: 30m}
