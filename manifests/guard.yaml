# The demo's four releases. One file may hold many manifests, or each may have its own.
kind: manifest
service: guard
release: guard-1
upstream: http://127.0.0.1:9041
shadow_upstream: http://127.0.0.1:9041/shadow
verdict: {path: $.verdict}
pins: {application: keywords}
---
kind: manifest
service: guard
release: guard-2
upstream: http://127.0.0.1:9042
shadow_upstream: http://127.0.0.1:9042/shadow
verdict: {path: $.score, thresholds: {allow: 0, warn: 0.5, block: 0.8}}
pins: {application: scorer}
---
kind: manifest
service: guard
release: guard-3
upstream: http://127.0.0.1:9042
shadow_upstream: http://127.0.0.1:9042/shadow
request:
  set: {match: words}
verdict: {path: $.verdict}
pins: {application: scorer}
---
kind: manifest
service: guard
release: guard-4
upstream: http://127.0.0.1:9042
shadow_upstream: http://127.0.0.1:9042/shadow
request:
  set: {audit_log: ascii}
verdict: {path: $.verdict}
pins: {application: scorer}
