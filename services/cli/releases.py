"""releases and diff."""


def releases() -> None:
    pass


def diff() -> None:
    pass
