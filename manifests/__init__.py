"""The demo's manifests, which are also the examples."""
