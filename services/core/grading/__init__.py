"""What an answer means, and what a pair of answers shows."""
