"""generate."""


def generate() -> None:
    pass
