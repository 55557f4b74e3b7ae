"""The demo's policy, which is also the example."""
