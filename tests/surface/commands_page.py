"""docs/commands.md, made from what `--help` prints."""

from sea import hook
from sea.cli.main import GROUPS
from tests.surface.declared import contexts, is_flag, is_shared, path_of

_OPENING = """\
# Commands

<!-- Made from --help by `scripts/test --update`. Edit the commands, not this page. -->

Results go to stdout, and progress and warnings to stderr. Exit status 0 is success, 1 a failure or
a failed check, and 2 wrong usage. Each command but `completion` also takes the five options from
`--home` to `--agent`, which [settings.md](settings.md) explains.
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
    root, *below = contexts()
    parts = [_OPENING, f"```text\n{_options(root, root.command.get_params(root))}```\n"]
    first_of_group = {f"sea {next(iter(names))}": title for title, names in GROUPS.items()}
    for context in below:
        if title := first_of_group.get(path_of(context)):
            parts.append(f"## {title}\n")
        parts.append(f"### {path_of(context)}\n\n```text\n{_help(context)}\n```\n")
    return "\n".join([*parts, _HOOK])


def _help(context):
    """As `--help`, less the options that every command has, and with `--json` in the first line."""
    command, page = context.command, context.make_formatter()
    own = [each for each in command.params if is_flag(each) and not is_shared(each)]
    listed = [each for each in own if each.help != "Print JSON."]
    usage = [each for each in command.collect_usage_pieces(context) if each != "[OPTIONS]"]
    page.write(" ".join([path_of(context), *usage, *["[--json]"] * (listed != own)]) + "\n")
    command.format_help_text(context, page)
    page.write_paragraph()
    page.write(_options(context, listed))
    command.format_epilog(context, page)
    return page.getvalue().rstrip()


def _options(context, options):
    page = context.make_formatter()
    if rows := list(filter(None, (each.get_help_record(context) for each in options))):
        with page.indentation():
            page.write_dl(rows)
    return page.getvalue()
