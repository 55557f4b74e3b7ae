"""Looks for what would make a score on a dataset misleading, or the dataset unsafe to share."""
