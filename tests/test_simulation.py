from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.simulation import speed
from benchmarks.simulation.chart import chart
from benchmarks.simulation.peers.kayenta import high_and_low
from benchmarks.simulation.report import report
from benchmarks.simulation.rows import BAD, HEALTHY, ROWS
from benchmarks.simulation.study import study, summarise


@pytest.fixture(scope="module")
def results():
    with ThreadPoolExecutor(1) as pool:
        return study(pool, seed=1, runs=2, peer_runs=2)


def test_healthy_releases_are_promoted_and_bad_ones_rolled_back(results):
    assert {results.ours[row].promoted for row in HEALTHY} == {1}
    assert {results.ours[row].rolled_back for row in BAD} == {1}


def test_a_fault_that_shows_in_shadow_reaches_nobody(results):
    harmful = [row for row in BAD if results.ours[row].bad_answers and "not crit" not in row.name]

    assert all("live only" in row.name or row.stage for row in harmful)


def test_one_seed_gives_one_result():
    first, second = (summarise(BAD[4], 3, np.random.default_rng(7)) for _ in range(2))

    assert first == second


def test_the_report_and_the_chart_show_every_row(results):
    text = report(results, speed.measure(np.random.default_rng(1), repeats=1))
    labels = set(ElementTree.fromstring(chart(results)).itertext())

    assert all(row.name in text for row in ROWS)
    assert all(row.name in labels for row in BAD)


@pytest.mark.parametrize(("raised", "is_high"), [(7, False), (8, True)])
def test_kayentas_rule_gives_its_published_outcomes(raised, is_high):
    ours = np.where(np.arange(10) < raised, 100.0, 1.0)

    assert high_and_low(ours, np.ones(10)) == (is_high, False)
