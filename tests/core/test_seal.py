import pytest
from lastgood.core.bus.seal import Seal, new_key
from lastgood.core.errors import BadInput


def test_a_new_key_seals_while_the_old_one_still_opens():
    old, new = new_key(), new_key()
    rotated = Seal([new, old])

    assert rotated.open(Seal([old]).seal(b"a prompt")) == b"a prompt"
    assert b"a prompt" not in rotated.seal(b"a prompt")
    with pytest.raises(BadInput, match="not sealed with any key"):
        Seal([old]).open(rotated.seal(b"a prompt"))


def test_a_change_to_any_byte_is_noticed():
    seal = Seal([new_key()])
    record = seal.seal(b"a prompt")

    for n in range(len(record)):
        with pytest.raises(BadInput):
            seal.open(record[:n] + bytes([record[n] ^ 1]) + record[n + 1 :])
