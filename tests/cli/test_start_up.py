import subprocess
import sys

import pytest

SLOW_TO_IMPORT = {
    *("asyncio", "chardet", "fastapi", "filelock", "httpx", "jinja2", "markdown_it", "mcp"),
    *("numpy", "onnxruntime", "psycopg", "pydantic", "rich", "starlette", "tomlkit", "yaml"),
}


@pytest.mark.parametrize("arguments", [["list"], ["mute", "deploy"], ["unmute", "deploy"]])
def test_a_short_command_imports_no_heavy_library(write_skill, configure, cli, arguments):
    configure("[routing]\nthreshold = 0.5")
    write_skill("deploy", "Release the service.")
    cli("mute", "deploy")

    command = [sys.executable, "-X", "importtime", "-m", "sea", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "deploy" in done.stdout
    assert "click" in imported
    assert imported & SLOW_TO_IMPORT == set()
