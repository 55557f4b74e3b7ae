"""Asks the release that did not answer, and grades the pair."""
