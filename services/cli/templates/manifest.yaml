# A manifest never changes once applied. For the next release, copy this file and rename it.
kind: manifest
service: $service
release: $release
upstream: $upstream  # A base URL: each request's path is added to it.

# Mirrored calls go here, with the header X-Lastgood-Shadow: 1, and must have no side effects.
# If a call to the upstream writes, sends or bills anything, point this at a copy that does not.
shadow_upstream: $upstream

# Where the verdict is in your service's answer.
$reading
