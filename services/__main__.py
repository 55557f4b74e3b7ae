"""`python -m lastgood`."""

from .cli.app import main

main()
