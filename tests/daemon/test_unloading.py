"""A library that nobody has asked for in a long time gives its memory back."""

from contextlib import closing

from sea.engine import background


def test_scanner_forgets_an_idle_library(configure, write_skill, sea, tmp_path, monkeypatch):
    configure('[embedding]\nbackend = "off"\n')
    write_skill("garden", "Care for tomato plants.")
    with closing(background.Background(sea, record=False)) as warm:
        idle = warm.load(sea.scope)
        idle.await_read()
        skills = idle.engine.library
        warm.load(sea.scope.but(roots=(tmp_path,)))
        assert sea.scan() is skills

        monkeypatch.setattr(background, "IDLE_LIBRARY_S", 0)
        warm.unload_idle()

        assert idle not in warm.libraries()
        assert sea.scan() is not skills
