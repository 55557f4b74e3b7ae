"""The way in for traffic that does not pass through the gateway."""
