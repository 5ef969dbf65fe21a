import json

import pytest


@pytest.fixture(autouse=True)
def skills(keywords, write_skill):
    write_skill("deploy", "Release a service.", "Canary first.", requires=["build", "absent"])
    return write_skill("build", "Compile the code.", "Use the cache.", requires=["deploy"])


def test_required_skill_comes_along_as_a_pointer_once(hooks, skills):
    context = hooks.say("/deploy")["context"]

    assert "Canary first." in context
    assert str(skills) in context
    assert "is required by" in context
    assert "Use the cache." not in context
    assert hooks.say("/deploy")["context"] == ""


def test_route_lists_the_required_skill_as_the_hook_does(hooks, library, cli):
    routed = json.loads(cli("route", "/deploy", "--json").stdout)

    assert routed["activated"] == hooks.say("/deploy")["activated"] == ["deploy", "build"]
    assert library.route("/deploy").activated == ("deploy", "build")


@pytest.mark.parametrize("how", ["muted", "manual", "switched off"])
def test_required_skill_stays_away(hooks, skills, cli, write_skill, configure, how):
    if how == "muted":
        cli("mute", "build")
    elif how == "manual":
        write_skill("build", "Compile the code.", **{"disable-model-invocation": True})
    else:
        configure('[embedding]\nbackend = "off"\n[procedural]\nenabled = false\n')

    context = hooks.say("/deploy")["context"]

    assert "Canary first." in context
    assert str(skills) not in context
