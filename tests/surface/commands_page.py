"""docs/commands.md, made from what `--help` prints."""

from itertools import groupby

from sea import hook
from sea.cli.main import GROUPS
from tests.surface.declared import contexts, is_flag, is_shared, path_of

_OPENING = """\
# Commands

<!-- Made from --help by `scripts/test --update`. Edit the commands, not this page. -->

Results go to stdout, and progress and warnings to stderr. Exit status 0 is success, 1 a failure or
a failed check, and 2 wrong usage. `sea --version` prints the version, and `-h` prints help.
Each command but `completion` also takes [five shared options](settings.md#flags-and-variables). An
option in square brackets means what it did where it was last explained, and `--json` prints JSON.
"""
_HOOK = f"""\
## sea-hook

The program that a host runs on each message. It always exits 0. See [hosts.md](hosts.md) and
[daemon.md](daemon.md).

```text
{hook.USAGE}
```
"""


def commands_page():
    _, *below = contexts()
    first_of_group = {f"sea {next(iter(names))}": title for title, names in GROUPS.items()}
    parts, said = [_OPENING], {"--json": "Print JSON."}
    for name, family in groupby(below, lambda each: " ".join(path_of(each).split()[:2])):
        if title := first_of_group.get(name):
            parts.append(f"## {title}\n")
        helps = "\n\n".join(_help(context, said) for context in family)
        parts.append(f"### {name}\n\n```text\n{helps}\n```\n")
    return "\n".join([*parts, _HOOK])


def _help(context, said):
    """As `--help`, less the shared options and the help that *said* has last recorded."""
    command, page = context.command, context.make_formatter()
    own = [each for each in command.params if is_flag(each) and not is_shared(each)]
    rows = list(filter(None, (each.get_help_record(context) for each in own)))
    usage = [each for each in command.collect_usage_pieces(context) if each != "[OPTIONS]"]
    new = [(name, text) for name, text in rows if said.get(name) != text]
    usage += [f"[{name}]" for name, text in rows if (name, text) not in new]
    page.write(" ".join([path_of(context), *usage]) + "\n")
    command.format_help_text(context, page)
    if new:
        page.write_paragraph()
        with page.indentation():
            page.write_dl(new)
    if command.epilog != said.get("epilog"):
        command.format_epilog(context, page)
    said.update(rows, epilog=command.epilog)
    return page.getvalue().rstrip()
