"""Counts the evidence, tests it, and moves the rollout."""
