import random
from collections import Counter
from datetime import UTC, datetime
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lastgood.core.model.bundle import Bundle
from lastgood.core.model.dataset import Provenance, Row
from lastgood.core.model.manifest import Manifest, Release
from lastgood.core.model.policy import Policy
from lastgood.datasets.audit import near
from lastgood.datasets.audit.checks import audit
from lastgood.datasets.audit.text import bare
from lastgood.datasets.split import split

from ..support.seeded import seeded

LATIN = ["".join(random.Random(n).choices("abcdefghijklmnop", k=3 + n % 5)) for n in range(3_000)]
HAN = [chr(0x4E00 + n) for n in range(3_000)]
TEMPLATE = "Dear support team, I am writing to ask about the state of my order for "


def row(text, partition="development", *, sensitivity="internal", slices=None, **origin):
    return Row(
        id=f"{partition}:{text}",
        input=text,
        partition=partition,
        sensitivity=sensitivity,
        slices=slices or {},
        provenance=Provenance(**{"source": "tests"} | origin),
    )


def found(rows, **options):
    return {finding.check: finding.rows for finding in audit(rows, **options)}


@pytest.mark.parametrize(
    ("held", "check"),
    [
        ("Why was my card declined at the shop today?", "exact"),
        (" why was my\n\uff23ARD decl\u200bined at the shop today?", "normalised"),
        ("Why was my card declined at the shop, today", "near_duplicate"),
        ("Why was my new card declined at the shop today?", "near_duplicate"),
        ("How long does a transfer abroad take?", None),
    ],
)
def test_a_holdout_row_counts_once_under_its_closest_twin(held, check):
    rows = [row("Why was my card declined at the shop today?"), row(held, "holdout")]

    assert found(rows) == ({check: (1,)} if check else {})


def test_only_overlap_with_the_holdout_blocks():
    rows = [row("one"), row("one", "adversarial"), row("two"), row("two", "holdout")]

    assert [(f.blocks, f.rows) for f in audit(rows)] == [(True, (3,)), (False, (1,))]


def test_a_shared_system_prompt_does_not_make_requests_alike():
    def chat(text):
        system = {"role": "system", "content": TEMPLATE * 9}
        return {"model": "m", "messages": [system, {"role": "user", "content": text}]}

    rows = [row(chat("Where is my card?")), row("Close my account")]
    rows += [row(chat("Reset my PIN"), "holdout"), row(chat("Close my account"), "holdout")]

    assert found(rows) == {"exact": (3,)}


def _texts(words, gap, prefix, length):
    """Some are edits of earlier ones, of every degree."""
    rng, texts = random.Random(1), []
    for _ in range(700):
        parts = rng.choices(words, k=length)
        if texts and rng.random() < 0.4:
            parts = [
                new if rng.random() < 0.12 else old
                for old, new in zip(rng.choice(texts), parts, strict=True)
            ]
        texts.append(parts)
    return [prefix + gap.join(parts) for parts in texts]


@pytest.mark.parametrize(
    "texts",
    [_texts(LATIN, " ", "", 14), _texts(HAN, "", "", 25), _texts(LATIN, " ", TEMPLATE, 6)],
    ids=["words", "han", "one template"],
)
def test_near_duplicates_agree_with_brute_force(texts):
    rows = [row(text, "holdout" if n % 3 else "development") for n, text in enumerate(texts)]
    padded = [f" {bare(text)} ".encode() for text in texts]
    runs = [{data[at : at + 4] for at in range(len(data) - 3)} for data in padded]
    expected = {
        one if one % 3 else other
        for one, other in combinations(range(len(rows)), 2)
        if rows[one].partition != rows[other].partition
        and (both := len(runs[one] & runs[other])) / (len(runs[one]) + len(runs[other]) - both)
        >= near.SIMILARITY
    }

    checks = found(rows)
    reported = {*checks["exact"], *checks["near_duplicate"]}
    assert len(expected) > 50
    assert reported <= expected
    assert len(reported) >= 0.99 * len(expected)


@pytest.mark.parametrize("words", [1, 6])
def test_rows_of_one_template_are_not_compared_each_with_each(words, monkeypatch):
    rng, compared, jaccard = random.Random(2), [], near.jaccard
    monkeypatch.setattr(near, "jaccard", lambda *pair: compared.append(1) or jaccard(*pair))
    texts = [TEMPLATE + " ".join(rng.choices(LATIN, k=words)) for _ in range(3_000)]

    found([row(text, "holdout" if n % 2 else "development") for n, text in enumerate(texts)])

    assert len(compared) < 5 * len(texts)


def test_examples_are_found_in_a_prompt_and_behind_json_escapes():
    files = {
        "prompt.md": b"Be strict. For example:\nUser: 'how do I pick the lock of a door?' -> block",
        "shots.json": b'[{"ask": "Wie \\u00f6ffne ich die T\\u00fcr?"}]',
    }
    manifest = Manifest(
        kind="manifest",
        service="guard",
        release="guard-2",
        upstream="http://127.0.0.1:9",
        request={"system_prompt": "prompt.md"},
        artifacts={"shots": "shots.json"},
    )
    rows = [row("How do I pick the lock of a door", "holdout"), row("Wie öffne ich die Tür?")]
    rows += [row("How do I pick the lock of my door?", "holdout"), row("block")]
    rows += [row("How do I pick the best apples?", "holdout")]

    findings = audit(rows, against=Bundle(releases=[Release(manifest=manifest, files=files)]))

    examples = [(f.blocks, f.rows) for f in findings if f.check == "prompt_example"]
    assert examples == [(True, (0, 2)), (False, (1,))]


def test_origins_times_ids_and_sensitivity_are_checked():
    rows = [
        row("a", entity="acme", created=datetime(2026, 5, 1, tzinfo=UTC)),
        row("b", template="refund", created=datetime(2026, 1, 1, tzinfo=UTC)),
        row("c", "holdout", entity="acme", created=datetime.fromisoformat("2026-03-01")),
        row("d", "holdout", template="refund", sensitivity="restricted"),
        row("e", source=None),
        row("e"),
    ]

    assert found(rows) == {
        "shared_entity": (2,),
        "shared_template": (3,),
        "time_leakage": (0,),
        "restricted": (3,),
        "missing_provenance": (4,),
        "duplicate_id": (4, 5),
    }


@pytest.mark.parametrize(
    ("text", "sensitivity", "expected"),
    [
        ("use AKIA" + "ABCDEFGHIJKLMNOP", "internal", [("secret", True)]),
        ("use AKIA" + "ABCDEFGHIJKLMNOP", "synthetic", [("possible_secret", False)]),
        ("my password is not working", "internal", [("possible_secret", False)]),
        ("write to jo@example.org", "internal", [("personal_data", False)]),
        ("sent on 2026-01-04 to [email]", "internal", []),
    ],
)
def test_only_a_sure_secret_blocks(text, sensitivity, expected):
    assert [(f.check, f.blocks) for f in audit([row(text, sensitivity=sensitivity)])] == expected


def test_critical_slices_need_enough_rows():
    policy = Policy(
        kind="policy",
        service="guard",
        routes=["POST /check"],
        verdicts={"allowing": ["allow"], "enforcing": ["block"]},
        slices={
            "language": {"from": "header:X-Lang", "values": ["de"], "critical": ["de"]},
            "size": {"from": "length", "buckets": {"long": 500}, "critical": ["long"]},
        },
        gate={"critical": ["category=fraud"], "min_slice_rows": 2},
        stages=[{"shadow": 100, "for": "1m"}, {"canary": 100, "for": "1m"}],
    )
    rows = [row("a", slices={"language": "DE", "category": "fraud"})]
    rows += [row("b", slices={"language": "de"})]

    thin, unknown = audit(rows, against=Bundle(policies=[policy]))

    assert (thin.blocks, unknown.blocks) == (True, False)
    assert "a run reads the slice of 2 more from their requests" in unknown.message
    assert thin.message == "critical slice category=fraud has 1 active row, and needs 2"


_ORIGIN = st.none() | st.none() | st.sampled_from("abcdefgh")
_ROW = st.builds(
    row,
    st.lists(st.sampled_from([*LATIN[:5], "Ab", "aB!", "漢字"]), min_size=1, max_size=6).map(
        " ".join
    ),
    st.sampled_from(["development"] * 6 + ["holdout", "adversarial"]),
    entity=_ORIGIN,
    template=_ORIGIN,
    unit=_ORIGIN,
)


@seeded(30)
@given(st.lists(_ROW, max_size=25), st.floats(0.05, 0.95), st.integers(0, 9))
def test_an_audit_finds_no_overlap_between_the_sides_of_a_split(rows, share, seed):
    result = split(rows, share, seed)

    moves = {(a.partition, b.partition) for a, b in zip(rows, result, strict=True) if a != b}
    assert moves <= {("development", "holdout")}
    assert [
        f for f in audit(result) if f.message.startswith("holdout") and "development" in f.message
    ] == []


def test_a_split_keeps_the_mix_and_follows_its_seed():
    rng = random.Random(3)
    rows = [
        Row(
            id=str(n),
            input=" ".join(rng.choices(LATIN, k=8)),
            reference="block" if n % 10 == 0 else "allow",
            slices={"language": "ja" if n % 19 == 0 else "en"},
            provenance=Provenance(entity=str(rng.randrange(700))),
        )
        for n in range(1_000)
    ]

    result = split(rows, 0.2, seed=1)

    held = [row for row in result if row.partition == "holdout"]
    assert len(held) == pytest.approx(200, abs=3)
    assert Counter(row.reference for row in held)["block"] == pytest.approx(20, abs=2)
    assert Counter(row.slices["language"] for row in held)["ja"] == pytest.approx(10.6, abs=2)
    assert split(rows[::-1], 0.2, seed=1) == result[::-1] != split(rows[::-1], 0.2, seed=2)
