"""Re-implementations of other tools' decision rules, from their source and documents.

None of the tools themselves is run.
"""
