"""Manifests and policies as users write them."""
