"""A burst of our own making is not a slower release."""

import random

import pytest
from lastgood.core.model.events import Answer, Exchange, Request
from lastgood.shadow.crowding import Crowding


def untimed(rate, seconds, arrives):
    """Of 20 seconds' exchanges, when each that is not timed ended."""
    crowding, draw, request = Crowding(), random.Random(1), Request("POST", "/", {}, b"")
    endings = [draw.uniform(0, 20) for _ in range(20 * rate)]
    return sorted(
        at
        for now, at in sorted((arrives(at), at) for at in endings)
        if crowding.delays("a", Exchange(0, 0, False, request, Answer(200, seconds), "", at), now)
    )


def in_batches(every, late=0.005):
    return lambda ended: (ended // every + 1) * every + late


@pytest.mark.parametrize(("rate", "seconds"), [(1, 0.003), (1_000, 0.003), (200, 8)])
def test_traffic_that_keeps_its_pace_is_all_timed(rate, seconds):
    assert untimed(rate, seconds, in_batches(0.05)) == []


def test_a_source_that_is_always_late_comes_to_be_timed():
    assert 0 < max(untimed(200, 8, in_batches(0.05, late=0.3))) < 15


@pytest.mark.parametrize("begins", [0, 2], ids=["at the start", "later"])
def test_a_backlog_in_any_order_is_not_timed_until_it_could_have_been_worked_off(begins):
    draw = random.Random(2)

    found = untimed(400, 0.03, lambda at: 5 + draw.random() / 10 if begins < at < 5 else at)

    assert sum(at < 5 for at in found) > 0.9 * 400 * (5 - begins)
    assert found[0] > begins
    assert 7 < found[-1] < 13


def test_the_first_events_of_each_array_are_timed():
    found = untimed(100, 0.003, in_batches(1))

    assert {int(at) for at in found} == {*range(20)}
    assert min(at % 1 for at in found) > 0.15
