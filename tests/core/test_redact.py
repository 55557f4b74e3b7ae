import pytest
from lastgood.core.protocols.json_body import outline
from lastgood.core.redact import Redactor


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("mail jürgen.o'neil+x@beispiel.co.uk.", "mail [email]."),
        ("call (415) 555-0132 or +82 10-1234-5678", "call [phone] or [phone]"),
        (
            "電話は\uff10\uff19\uff10\uff11\uff12\uff13\uff14\uff15\uff16\uff17\uff18です",
            "電話は[phone]です",
        ),
        ("card 4111 1111 1111 1111, 378282246310005", "card [card], [card]"),
        ("4111 - 1111 - 1111 - 1111; 030\u2013123\u202f4567", "[card]; [phone]"),
        ("key sk-" + "proj-abcdefghijklmnop here", "key [secret] here"),
        ("Authorization: Bearer abc.def-ghi_jkl", "Authorization: [secret]"),
        ("my password is hunter2, ok", "my [secret] ok"),
        ("postgres://admin:pw@db/x", "postgres[secret]db/x"),
        ("-----BEGIN RSA PRIVATE KEY-----\nabc\ncut short", "[secret]"),
        ("hash " + "a1" * 20, "hash [secret]"),
    ],
)
def test_what_is_removed(text, redacted):
    assert Redactor().redact(text) == redacted


def test_ordinary_text_and_numbers_are_left():
    text = "On 2027-01-04 order 12345 cost 1,299.50 (score 0.9876543); 안녕 👋 max_tokens 100"

    assert Redactor().redact(text) == text


def test_json_inside_a_string_cannot_hide_an_address_behind_escapes():
    request = {"arguments": '{"to": "jo@m\\u00fcller.de"}'}

    assert Redactor().redact(outline(request)) == "to: [email]"
