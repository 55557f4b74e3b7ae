"""The presets, and the demo's policy."""
