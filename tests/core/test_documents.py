"""What makes two manifests or policies the same, and what a URL in one may be."""

import pytest
from lastgood.core.model.manifest import digest

from ..support import documents


def test_the_order_of_keys_is_no_part_of_a_digest():
    one, other = (documents.release("v1", pins=dict.fromkeys(keys, "1")) for keys in ("ab", "ba"))

    assert digest(one) == digest(other)


def test_the_order_of_a_rubric_is_since_it_says_which_grades_pass():
    def judged(*grades):
        rubric = {grade: f"It is {grade}." for grade in grades}
        return documents.policy(
            judges={"tone": {"model": "m", "rubric": rubric, "pass_mark": "plain"}}
        )

    assert digest(judged("rude", "plain", "kind")) != digest(judged("kind", "plain", "rude"))


@pytest.mark.parametrize("url", ["http://a:1\n", "http://a:1/\tb", "http://a:1?", "http://a:1/b#"])
def test_an_upstream_to_which_no_path_could_be_added_is_refused(url):
    with pytest.raises(ValueError, match="URL"):
        documents.release("v1", upstream=url)
