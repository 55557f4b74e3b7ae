import pytest
from lastgood.runtime.cache import installed


def test_an_install_is_redone_until_it_completes_and_then_never(tmp_path, monkeypatch):
    monkeypatch.setattr("platformdirs.user_cache_path", lambda name: tmp_path / name)
    installs = []

    def cut_short(home):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        installed("tool-1", cut_short)
    homes = {installed("tool-1", installs.append) for _ in range(2)}

    assert installs == [*homes] == [tmp_path / "lastgood/tool-1"]
