import random

import pytest
from lastgood.judge.agreement import agreement
from lastgood.judge.labels import Labelled
from lastgood.judge.measures import Trial, measure

from .conftest import PAIRWISE, RUBRIC


def test_kappa_of_a_table_worked_by_hand():
    found = agreement(["yy"] * 20 + ["yn"] * 5 + ["ny"] * 10 + ["nn"] * 15)
    assert (found.share, found.kappa) == (0.7, 0.4)
    assert agreement(["yy"] * 9).kappa is agreement([]).kappa is None


def test_kappas_interval_covers_the_truth_about_95_times_in_100():
    chance, cells = random.Random(8), ["yy", "yn", "ny", "nn"]
    found = [agreement(chance.choices(cells, [20, 5, 10, 15], k=200)) for _ in range(2_000)]
    assert 0.935 < sum(one.lower <= 0.4 <= one.upper for one in found) / len(found) < 0.965


def bias(spec, cases):
    trials = [Trial(Labelled(line=1, answers=a, label=label), grade) for a, label, grade in cases]
    return measure(spec, [], trials).length_bias


def test_even_handed_mistakes_are_no_length_bias_though_good_answers_are_longer():
    graded = [
        (("x" * length,), label, label if n else other)
        for label, other, lengths in (("3", "1", (80, 90)), ("1", "3", (10, 20)))
        for length in lengths
        for n in range(5)
    ]
    compared = [
        (("long", "s"), label, label if n % 5 else other)
        for label, other, rows in (("first", "second", 40), ("second", "first", 10))
        for n in range(rows)
    ]
    assert bias(RUBRIC, graded) == bias(PAIRWISE, compared) == pytest.approx(0)


def test_going_by_length_alone_is_a_bias_of_one():
    graded = [((a,), label, g) for label in "13" for a, g in (("long", "3"), ("s", "1"))]
    compared = [(("long", "s"), label, "first") for label in ("first", "second", "tie")]
    assert bias(RUBRIC, graded) == bias(PAIRWISE, compared) == 1
