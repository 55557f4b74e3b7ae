"""Learns from a gate run: analyses it, writes new cases, and improves the prompt."""
