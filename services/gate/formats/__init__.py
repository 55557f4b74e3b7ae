"""A run's results as files. Each writer reads the rows once, and keeps none of them."""

from collections.abc import Callable, Iterable
from typing import TextIO

from ...core.model.report import Report, RowResult
from .csv import write_csv
from .json import write_json
from .junit import write_junit
from .markdown import write_markdown

FORMATS: dict[str, Callable[[Report, Iterable[RowResult], TextIO], None]] = {
    "json": write_json,
    "csv": write_csv,
    "junit": write_junit,
    "markdown": write_markdown,
}
