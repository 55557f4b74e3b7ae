"""Metrics and traces. Neither may hold a body, a unit, a path, a query string or a secret."""
