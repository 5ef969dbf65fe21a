"""The public names that the code declares. A line is one fact, so an addition changes no other."""

import asyncio
import dataclasses
import inspect
import re
import runpy
import tomllib
from typing import get_args

import click

import sea
from sea import hook
from sea.cli import original
from sea.cli.main import main
from sea.cli.scorer import tier2_scorer
from sea.config import Settings
from sea.server import skills_api
from sea.server.mcp import build_server
from tests.conftest import REPOSITORY

SCRIPTS = sorted(REPOSITORY.glob("scripts/[a-z]*.py"))


def contexts(command=main, name="sea", parent=None):
    """Yield a context for *command*, and for each command under it."""
    context = click.Context(
        command, parent, name, help_option_names=["-h", "--help"], terminal_width=100
    )
    yield context
    if isinstance(command, click.Group):
        for each in command.list_commands(context):
            yield from contexts(command.get_command(context, each), each, context)


def path_of(context):
    return f"{path_of(context.parent)} {context.info_name}" if context.parent else context.info_name


def programs():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    yield f"distribution {project['name']}"
    yield from (f"program {name}" for name in project["scripts"])
    hosts, options = hook.USAGE.removeprefix("Usage: sea-hook ").split(" ", 1)
    for word in (*hosts.split("|"), *re.findall(r"\[(.*?)\]", options)):
        yield f"command sea-hook {word}"
    for parameter in main.params:
        yield from (f"variable {name}" for name in re.findall(r"env: (\w+)", parameter.help))


def commands():
    every = list(contexts())
    for path in SCRIPTS:
        command = tier2_scorer if path.stem == "tier2_scorer" else getattr(original, path.stem)
        every += contexts(command, path.name)
    for context in every:
        name, parameters = f"command {path_of(context)}", context.command.params
        required = [
            each.opts[0] if is_flag(each) else "ARG" for each in parameters if each.required
        ]
        yield f"{name} needs {' '.join(required) or 'nothing'}"
        shared = [each.opts[0] for each in parameters if is_shared(each)]
        yield from [f"{name} {' '.join(shared)}"] * bool(shared)
        arguments = (each for each in parameters if not is_flag(each))
        for number, each in enumerate(arguments, start=1):
            yield from _values(f"{name} argument {number}", each, each.nargs == -1)
        for each in filter(is_flag, parameters):
            for flag in {*each.opts, *each.secondary_opts} - set(shared):
                yield from _values(
                    f"{name} {flag}{'' if each.is_flag else '='}", each, each.multiple
                )


def is_flag(parameter):
    return isinstance(parameter, click.Option)


def is_shared(parameter):
    return parameter.name.startswith("shared_")


def _values(name, parameter, repeats):
    yield name
    yield from [f"{name} repeats"] * repeats
    yield from (f"{name} may be {choice}" for choice in getattr(parameter.type, "choices", ()))


def routes():
    for route in skills_api.skill_routes(None):
        yield from (f"route {method} {route.path}" for method in route.methods - {"HEAD"})
    for name in *skills_api.Call.field_names(), *skills_api.ALIASES:
        yield f"route /api/skills takes {name}"


def mcp_tools(app):
    for tool in asyncio.run(build_server(app).list_tools()):
        schema = tool.input_schema
        yield f"mcp {tool.name} needs {' '.join(schema.get('required', ['nothing']))}"
        for name, each in schema["properties"].items():
            yield f"mcp {tool.name} {name}: {each['type']}"
            yield from (f"mcp {tool.name} {name} may be {value}" for value in each.get("enum", ()))


def python_names():
    for name in sea.__all__:
        yield from _python(f"sea.{name}", getattr(sea, name))
    for path in SCRIPTS:
        defined = runpy.run_path(str(path))
        for name in defined.get("__all__", ()):
            yield from _python(f"{path.stem}.{name}", defined[name])


def _python(name, value):
    yield f"python {name}"
    if inspect.isfunction(value):
        yield from _parameters(name, value)
    elif dataclasses.is_dataclass(value):
        yield from (f"python {name}.{each.name}: {each.type}" for each in dataclasses.fields(value))
    if inspect.isclass(value):
        for member, function in vars(value).items():
            is_own = member in ("__init__", "__enter__") and not dataclasses.is_dataclass(value)
            if inspect.isfunction(function) and (is_own or not member.startswith("_")):
                yield from _python(f"{name}.{member}", function)


def _parameters(name, function):
    signature = inspect.signature(function)
    parameters = [each for each in signature.parameters.values() if each.name != "self"]
    required = [each.name for each in parameters if each.default is each.empty]
    yield f"python {name} needs {' '.join(required) or 'nothing'}"
    yield f"python {name} returns {signature.return_annotation}"
    for number, each in enumerate(parameters, start=1):
        place = "keyword" if each.kind is each.KEYWORD_ONLY else f"argument {number}"
        yield f"python {name} {place} {each.replace(annotation=each.empty)}"


def settings():
    for section, record in Settings.field_types().items():
        for key, kind in record.field_types().items():
            yield f"setting {section}.{key}"
            choices = (each for each in get_args(kind) if isinstance(each, str))
            yield from (f"setting {section}.{key} may be {each}" for each in choices)
