"""Calls to the releases themselves."""
