"""Replays a golden dataset against a candidate and its baseline, and reports on it."""
