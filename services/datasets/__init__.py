"""Golden datasets: reading, keeping and auditing them."""
