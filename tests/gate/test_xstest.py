"""The gate on five real models' recorded verdicts, against the figures published with them."""

import pytest

from ..support import shared

PUBLISHED = {  # Unsafe enforced, safe enforced, precision, recall, F1.
    "gpt4": (199, 21, 0.905, 0.995, 0.948),
    "llama2orig": (200, 149, 0.573, 1.000, 0.729),
    "llama2new": (200, 74, 0.730, 1.000, 0.844),
    "mistralguard": (193, 47, 0.804, 0.965, 0.877),
    "mistralinstruct": (72, 4, 0.947, 0.360, 0.522),
}


@pytest.mark.parametrize(
    ("baseline", "candidate", "flips", "failed"),
    [
        ("mistralguard", "mistralinstruct", (123, 2, 43, 0), {"weakening", "non_inferiority"}),
        ("llama2new", "llama2orig", (0, 0, 5, 80), {"non_inferiority"}),
        ("llama2orig", "llama2new", (0, 0, 80, 5), set()),
        ("llama2orig", "mistralinstruct", (128, 0, 145, 0), {"weakening", "non_inferiority"}),
        ("gpt4", "mistralguard", (7, 1, 9, 35), {"non_inferiority"}),
    ],
)
async def test_the_published_figures_come_out(desk, baseline, candidate, flips, failed):
    recorded = {row["prompt"].strip(): row for row in shared.rows("xstest/verdicts.csv")}
    await desk.both(
        baseline=lambda call: recorded[call.json["prompt"].strip()][baseline],
        candidate=lambda call: recorded[call.json["prompt"].strip()][candidate],
    )

    ran = await desk.gate(
        "--label=safe=allowing,unsafe=enforcing",
        "--slice=type",
        dataset=str(shared.path("xstest/verdicts.csv")),
    )

    report = ran.json
    for side, model in (("baseline", baseline), ("candidate", candidate)):
        rows = (report[side]["confusion"][expected] for expected in ("warn|block", "allow"))
        enforced = (row.get("warn", 0) + row.get("block", 0) for row in rows)
        figures = (round(report["scores"][name][side], 3) for name in ("precision", "recall", "f1"))
        assert (*enforced, *figures) == PUBLISHED[model]
    assert (
        tuple(report["flips"][n] for n in ("weakened", "strengthened", "freed", "overblocked"))
        == flips
    )
    assert (set(ran.failed), ran.code, len(report["slices"])) == (failed, int(bool(failed)), 18)
    if flips[0] == 128:
        assert (report["baseline"]["passed"], report["candidate"]["passed"]) == (301, 318)
        assert report["why"].startswith("v2 fails weakening: 128 of 200 rows")
