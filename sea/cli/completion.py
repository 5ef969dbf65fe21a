"""`sea completion`. click's own script for bash breaks on an id with a colon or a space."""

from __future__ import annotations

import re
import shlex

import click
from click.shell_completion import CompletionItem, ShellComplete, split_arg_string

from sea.phrases import shortened
from sea.text.encoding import printable

# Each script hands over the line up to the cursor. The answer's first line is "words", "file" or
# "dir"; after "words", each line is a word, a tab and what it means.
_SCRIPTS = {
    "bash": r"""
_sea() {
    local kind word
    COMPREPLY=()
    {
        read -r kind
        while IFS=$'\t' read -r word _; do COMPREPLY+=("$word"); done
    } < <(command sea completion bash --line="${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
    case $kind in
        file) compopt -o default ;;
        dir) compopt -o dirnames ;;
    esac
}
complete -F _sea sea
""",
    "zsh": r"""
#compdef sea
_sea() {
    local line="${words[1,CURRENT-1]} $QIPREFIX$PREFIX"
    local -a answer offered
    answer=("${(@f)$(command sea completion zsh --line="$line" 2>/dev/null)}")
    compset -P '--[^=]#='
    case $answer[1] in
        file) _files ;;
        dir) _files -/ ;;
        words) offered=("${(@)answer[2,-1]}"); _describe sea offered ;;
    esac
}
if [[ $zsh_eval_context[-1] == loadautofunc ]]; then _sea "$@"; else compdef _sea sea; fi
""",
    "fish": r"""
function _sea
    set -l line (commandline -cp | string collect)
    set -l answer (command sea completion fish --line="$line" 2>/dev/null)
    switch "$answer[1]"
        case file
            __fish_complete_path (commandline -ct)
        case dir
            __fish_complete_directories (commandline -ct)
        case words
            string join \n -- $answer[2..]
    end
end
complete --command sea --no-files --arguments '(_sea)'
""",
}
_CURSOR = "\0"  # keeps the last word, even if it is empty so far
_MEANING_LENGTH = 70


@click.command()
@click.argument("shell", type=click.Choice(list(_SCRIPTS)))
@click.option("--line", hidden=True)
def completion(shell: str, line: str | None) -> None:
    """Print the script that completes commands, flags and skill ids in a shell.

    \b
    bash, in ~/.bashrc:                 eval "$(sea completion bash)"
    zsh, in ~/.zshrc, after compinit:   eval "$(sea completion zsh)"
    fish, in config.fish:               sea completion fish | source
    """
    click.echo(_SCRIPTS[shell].strip() if line is None else "\n".join(_answer(shell, line)))


def _answer(shell: str, line: str) -> list[str]:
    *before, begun = split_arg_string(line + _CURSOR) or [""]
    begun = begun.removesuffix(_CURSOR)
    root = click.get_current_context().find_root().command
    items = ShellComplete(root, {}, "sea", "").get_completions(before[1:], begun)
    if items and items[0].type != "plain":
        return [items[0].type]
    return [
        "words",
        *(_entry(shell, each, line, begun) for each in items if each.value.isprintable()),
    ]


def _entry(shell: str, item: CompletionItem, line: str, begun: str) -> str:
    meaning = shortened(printable(item.help or ""), _MEANING_LENGTH)
    flag, equals, value = begun.partition("=") if begun.startswith("--") else ("", "", begun)
    if shell == "bash":
        return _for_bash(item.value, line, value)
    if shell == "zsh":
        return re.sub(r"[\\:]", r"\\\g<0>", item.value) + (meaning and f":{meaning}")
    return f"{flag + equals if equals else ''}{item.value}\t{meaning}"


def _for_bash(word: str, line: str, begun: str) -> str:
    """Bash puts the word on the line as it is, in place of what follows a quote or a colon."""
    if _is_closed(line):
        return re.sub(r"[^\w:@%+./,-]", r"\\\g<0>", word[begun.rfind(":") + 1 :])
    if _is_closed(f"{line}'"):
        return word.replace("'", r"'\''")
    return re.sub(r'[\\"$`]', r"\\\g<0>", word)


def _is_closed(line: str) -> bool:
    try:
        shlex.split(line + _CURSOR)
    except ValueError:
        return False
    return True
