"""Tells people what a rollout needs of them."""
