"""analyze."""


def analyze() -> None:
    pass
