"""Models that grade answers, and the proof that they can be trusted to."""
