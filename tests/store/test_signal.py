import pytest

from sea.store import open_store


@pytest.mark.parametrize(
    "generation", ["1e300", "18446744073709551615", "-1", '"soon"', "null", "{torn"]
)
def test_a_change_is_heard_after_the_signal_was_damaged(home, generation):
    writer, reader = open_store(home), open_store(home)
    writer.announce(["garden"])
    sound = reader.changes().cursor
    (home.memory / "reload-signal.json").write_text(f'{{"generation": {generation}}}')
    damaged = reader.changes(sound)

    writer.announce(["garden"])

    assert damaged.skills
    assert reader.changes(damaged.cursor).skills
    assert reader.status().generation == writer.status().generation > 0
