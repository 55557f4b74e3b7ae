"""Where the data folder and the console are, as the environment has it."""

import os
from pathlib import Path


def data_path() -> Path:
    return Path(os.environ.get("LASTGOOD_DATA_DIR") or ".lastgood").absolute()


def datasets_path() -> Path:
    return data_path() / "datasets"


def runs_path() -> Path:
    return data_path() / "runs"


def proposals_path() -> Path:
    return data_path() / "proposals"


def jobs_path() -> Path:
    return data_path() / "jobs"


def console_url() -> str:
    """Read each time, since `lastgood up` writes the file only once the console answers."""
    url = os.environ.get("LASTGOOD_URL") or local_console_url() or "http://127.0.0.1:8700"
    return url.rstrip("/")


def local_console_url() -> str | None:
    file = data_path() / "url"
    return file.read_text().strip() if file.exists() else None
