import pytest

from tests.store.helpers import DEPLOY, read_json


@pytest.mark.parametrize(
    "generation", ["1e300", "18446744073709551615", "-1", '"soon"', "null", "{torn"]
)
def test_a_change_is_heard_after_the_signal_was_damaged(
    keywords_only, write_skill, library, cli, ask, home, generation
):
    write_skill("deploy", DEPLOY)
    signal = home.memory / "reload-signal.json"
    cli("index")
    assert library.route("/deploy").activated == ("deploy",)
    cli("mute", "deploy")
    signal.write_text(f'{{"generation": {generation}}}')
    assert library.route("/deploy").activated == ()

    cli("unmute", "deploy")

    assert library.route("/deploy").activated == ("deploy",)
    assert ask("status")["index"]["generation"] == read_json(signal)["generation"] > 0
