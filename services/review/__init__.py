"""Blind review of the pairs that disagree, and the rows that come of it."""
