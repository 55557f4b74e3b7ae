"""The HTTP API and the web pages over the operations."""
