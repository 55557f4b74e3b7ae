"""The web pages. Like the API, they only hand their arguments to operations."""
