"""Settings and processes: what turns the services into a running system."""
