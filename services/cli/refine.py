"""refine."""


def refine() -> None:
    pass
