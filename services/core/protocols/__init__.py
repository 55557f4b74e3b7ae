"""The shapes of requests and answers: what a manifest changes, and where the text is."""
