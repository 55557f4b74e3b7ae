# A manifest never changes once applied. For the next release, copy this file and rename it.
kind: manifest
service: $service
release: $release
upstream: $upstream
shadow_upstream: $upstream
credential: $credential

# This first release passes requests on as your application sends them. The next might add:
# request:
#   set: {model: a-newer-model, temperature: 0.2}
#   system_prompt: prompt.md

# For a million tokens. Give them from the first release, so that cost can be compared and capped.
# prices: {input: 2.50, output: 10.00}
