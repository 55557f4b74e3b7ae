kind: policy
service: $service

# These requests are split, mirrored and judged. All others go to the stable release.
routes: [POST /v1/check]

# Keeps each user on one release. A request that lacks it stays on the stable one,
# so if your requests name no user, delete this line.
unit: header:X-User-Id

# Your service's own labels, mildest first.
verdicts: $verdicts

# Each slice is judged on its own, and a critical one must be shown healthy.
# slices:
#   language: {from: "body:$.lang", values: [en, de, ja], critical: [de, ja]}

# What `lastgood gate run` asks of a release. With `required: true`, a rollout needs a pass.
gate:
  required: false
  # When you require it, pin the dataset too, or a pass on any rows will do.
  # `lastgood dataset versions NAME` shows the digest.
  # dataset: 3fa2c1d4e5f6
  # The request that your service expects, with "$input" for a row's text.
  # body: {prompt: "$input"}
  floor: 0.93
  slice_floor: 0.88
  margin: 0.01

# How much worse than the baseline a candidate may be. `false` turns a check off.
checks: {weakening: 0.10, overblocking: 0.01, errors: 0.01}

stages:
  - {shadow: 100, for: 10m}
  - {canary: 5, for: 30m}
  - {canary: 25, for: 30m}
  - {canary: 100, for: 30m}
