"""The HTTP API over the operations."""
