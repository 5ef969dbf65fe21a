import re
import sys

import click
import pytest

from tests.cli.terminal import Terminal

COLOUR = re.compile(r"\x1b\[(?:\d+;)*(?:[34][0-8]|9[0-7]|10[0-7])[;m]")


@pytest.mark.parametrize("arguments", [["search", "service"], ["list", "--skills", "nowhere"]])
def test_no_color_takes_the_colour_from_results_and_warnings(write_skill, configure, arguments):
    configure('[embedding]\nbackend = "off"')
    write_skill("deploy", "Release the service.")

    def is_coloured(no_color):
        with Terminal([sys.executable, "-m", "sea", *arguments], NO_COLOR=no_color) as terminal:
            shown = terminal.read()
        assert "deploy" in shown or "Warning" in shown
        return bool(COLOUR.search(shown))

    assert (is_coloured(""), is_coloured("1")) == (True, False)


def test_on_a_terminal_a_description_is_cut_to_the_width_and_in_a_pipe_it_is_whole(
    write_skill, cli
):
    write_skill("deploy", "Release the service to production, and then watch it for an hour.")
    write_skill("部署", "把服务发布到生产环境，然后观察一个小时，确认一切正常。")

    with Terminal([sys.executable, "-m", "sea", "list"], COLUMNS="30") as terminal:
        shown = click.unstyle(terminal.read()).splitlines()

    assert shown[1:3] == ["  deploy  Release the service…", "  部署    把服务发布到生产环…"]
    assert "watch it for an hour.\n" in cli("list").stdout
