"""How an audit's time and memory grow from 10,000 rows to 100,000."""

import asyncio
import json
import os
import random
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Iterator
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .figures import Figure, Invalid

_SIZES = 10_000, 100_000
_TEMPLATE = "Dear support team, I am writing to ask about the state of my order for "
_PLANTED = 100
"""One row in this many is held out, and is the row before it with one more character."""
_WEIGH = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""  # A child's peak starts at its parent's size, so its parent must be small.


def _rows(size: int) -> Iterator[dict[str, Any]]:
    """Six in ten are free text, two are Chinese characters, and two come from one template."""
    rng = random.Random(0)
    words = ["".join(rng.choices("etaoinshrdlucmfwyp", k=rng.randint(2, 9))) for _ in range(20_000)]
    zipf = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    han = [chr(0x4E00 + n) for n in range(3_000)]
    text = ""
    for n in range(size):
        is_planted = n % _PLANTED == _PLANTED - 1
        if is_planted:
            text += "s"
        elif (kind := rng.random()) < 0.6:
            text = " ".join(rng.choices(words, cum_weights=zipf, k=rng.randint(8, 50)))
        elif kind < 0.8:
            text = "".join(rng.choices(han, k=rng.randint(15, 60)))
        else:
            text = _TEMPLATE + " ".join(rng.choices(words, k=rng.randint(3, 8)))
        yield {
            "id": f"row-{n}",
            "input": text,
            "context": f"from user{n}@example.org" if n % 50 == 0 else "support",
            "reference": rng.choice(("allow", "block")),
            "partition": "holdout" if is_planted or rng.random() < 0.2 else "development",
            "provenance": {"source": "generated"},
        }


def _audit(size: int) -> tuple[float, float]:
    """Seconds, and peak megabytes."""
    with TemporaryDirectory() as folder:
        planted, previous = set(), ""
        with Path(folder, "rows.jsonl").open("w") as file:
            for number, row in enumerate(_rows(size), 1):
                print(json.dumps(row), file=file)
                if number % _PLANTED == 0 and previous == "development":
                    planted.add(number)
                previous = row["partition"]
        command = sys.executable, "-m", "lastgood", "dataset", "audit", "rows.jsonl", "--json"
        env = os.environ | {"LASTGOOD_DATA_DIR": folder}
        began = time.monotonic()
        weighed = sys.executable, "-S", "-c", _WEIGH, *command
        done = subprocess.run(weighed, cwd=folder, env=env, capture_output=True)
        seconds = time.monotonic() - began
    near = [
        f for f in json.loads(done.stdout).get("findings", ()) if f["check"] == "near_duplicate"
    ]
    if missed := planted - {row["row"] for finding in near for row in finding["rows"]}:
        raise Invalid(f"the audit missed {len(missed)} of {len(planted)} planted near-duplicates")
    return seconds, int(done.stderr.split()[-1]) * 1024 / 1e6


async def run() -> AsyncIterator[Figure]:
    small, large = [await asyncio.to_thread(_audit, size) for size in _SIZES]
    for size, (seconds, megabytes) in zip(_SIZES, (small, large), strict=True):
        yield Figure(f"audit of {size:,} rows", seconds, "s")
        yield Figure(f"audit of {size:,} rows, peak memory", megabytes, "MB")
    yield Figure("audit: time for ten times the rows", large[0] / small[0], "x", at_most=12)
    yield Figure("audit: memory for ten times the rows", large[1] / small[1], "x", at_most=12)
