import pytest
from lastgood.review.blind import without_names


@pytest.mark.parametrize(
    ("names", "text", "shown"),
    [
        (["v2", "Heron-8"], "V2 is heron-8, not v20.", "[name] is [name], not v20."),
        (["gpt", "gpt-4"], "私はgpt-4です", "私は[name]です"),
        (["v2"], r'{"by": "me:\nv2"}', r'{"by": "me:\n[name]"}'),
        (["2", "1.5", "1.4.0"], "1.4.0 says 2 > 1.5", "[name] says 2 > 1.5"),
        ([""], "As it was.", "As it was."),
    ],
)
def test_blinding_takes_out_names_and_nothing_else(names, text, shown):
    assert without_names(text, names) == shown
