"""How the dataset commands' time and memory grow from 10,000 rows to 100,000."""

import asyncio
import json
import os
import random
from collections.abc import AsyncIterator, Iterator
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .figures import Figure, Invalid
from .whole import LASTGOOD, SIZES, Usage, at_both_sizes, timed

_TEMPLATE = "Dear support team, I am writing to ask about the state of my order for "
_PLANTED = 100
"""One row in this many is held out, and is the row before it with one more character."""
_COMMANDS = {
    "audit": "audit rows.jsonl --json",
    "import JSONL": "import rows.jsonl",
    "export CSV": "export rows sheet.csv --holdout",
    "import CSV": "import sheet.csv",
    "list": "list rows",
    "add a row": "add rows --prompt hello --expected allow",
    "split": "split rows --holdout 0.3",
}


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


def _measure(size: int) -> dict[str, Usage]:
    with TemporaryDirectory() as name:
        folder, planted, previous = Path(name), set(), ""
        with (folder / "rows.jsonl").open("w") as file:
            for number, row in enumerate(_rows(size), 1):
                print(json.dumps(row), file=file)
                if number % _PLANTED == 0 and previous == "development":
                    planted.add(number)
                previous = row["partition"]
        env = os.environ | {"LASTGOOD_DATA_DIR": str(folder / "data")}
        done = {  # The audit exits 1, for what it finds.
            what: timed([LASTGOOD, "dataset", *command.split()], folder, env, [what == "audit"])
            for what, command in _COMMANDS.items()
        }
    near = [f for f in json.loads(done["audit"][1])["findings"] if f["check"] == "near_duplicate"]
    if missed := planted - {row["row"] for finding in near for row in finding["rows"]}:
        raise Invalid(f"the audit missed {len(missed)} of {len(planted)} planted near-duplicates")
    return {what: usage for what, (usage, _) in done.items()}


async def run() -> AsyncIterator[Figure]:
    small, large = [await asyncio.to_thread(_measure, size) for size in SIZES]
    for what in _COMMANDS:
        for figure in at_both_sizes(what, small[what], large[what]):
            yield figure
