"""Measures real lastgood processes against their targets: `python -m benchmarks NAME`."""
