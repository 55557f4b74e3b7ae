"""Keeps text from becoming a formula in a spreadsheet."""

import re

# Apostrophes count too, or text that starts with one and a sign could not be told from a guard.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


def safe(text: str) -> str:
    """The text as a CSV cell: behind an apostrophe, if a spreadsheet would compute it."""
    return f"'{text}" if _FORMULA.match(text) else text


def plain(cell: str) -> str:
    """Undoes `safe`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
