"""Seeded rollouts, decided by lastgood's own code and by re-implementations of its peers' rules."""
