"""How to set up each real host against the mock model, and talk to it as its user would."""

import json
import subprocess
from contextlib import contextmanager


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content, indent=2) + "\n"
    path.write_text(text, encoding="utf-8")


class Driver:
    """`skills` is a folder of the user's that the host reads."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.user_home, self.project = sandbox.user_home, sandbox.project
        self.output, self.options = "", []
        self.set_up()

    def say(self, message, *, resume=False):
        """Send a message, and return the text of the fullest request that the model got."""
        return max(self.requests_for(message, resume=resume), key=len)

    def requests_for(self, message, *, resume=False):
        self.sandbox.take_requests()
        self.output = self.sandbox.run(*self.command(message, resume), *self.options)
        requests = self.sandbox.take_requests()
        assert requests, f"The model was never asked:\n{self.output}"
        return ["\n".join(_strings(request)) for request in requests]

    def accept_hooks(self):
        """Take the step that `sea connect` asks of the user, if there is one."""


def _strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings(each)


class ClaudeCode(Driver):
    name = "claude-code"

    def set_up(self):
        self.skills = self.user_home / ".claude/skills"
        trusted = {str(self.project): {"hasTrustDialogAccepted": True}}
        write(self.user_home / ".claude.json", {"projects": trusted})
        self.sandbox.environment |= {
            "ANTHROPIC_BASE_URL": self.sandbox.url,
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def command(self, message, resume):
        return ["claude", "-p", message, *["-c"] * resume]

    def load_skill_next(self, path):
        self.sandbox.call_tool_next("Skill", {"skill": path.parent.name})

    def read_next(self, path):
        self.sandbox.call_tool_next("Read", {"file_path": str(path)})

    touch_next = read_next

    def run_next(self, command, unless=None):
        self.options = ["--allowedTools", "Bash"]
        self.sandbox.call_tool_next("Bash", {"command": command}, unless)

    def start_item_next(self, item):
        self.sandbox.environment["CLAUDE_CODE_ENABLE_TODO_TOOLS"] = "1"
        self.sandbox.call_tool_next("TaskCreate", {"subject": item, "description": "Soon."})
        self.sandbox.call_tool_next("TaskUpdate", {"taskId": "1", "status": "in_progress"})

    def delegate_next(self, task):
        arguments = {"description": "help", "prompt": task, "run_in_background": False}
        self.sandbox.call_tool_next("Agent", arguments | {"subagent_type": "general-purpose"})

    def install_plugins(self, market):
        """Install each folder of *market*, which holds `skills/`, as a plugin."""
        names = sorted(each.name for each in market.iterdir())
        for name in names:
            write(market / name / ".claude-plugin/plugin.json", {"name": name, "version": "1.0.0"})
        plugins = [{"name": name, "source": f"./{name}"} for name in names]
        listing = {"name": "market", "owner": {"name": "test"}, "plugins": plugins}
        write(market / ".claude-plugin/marketplace.json", listing)
        self.sandbox.run("claude", "plugin", "marketplace", "add", market)
        for name in names:
            self.sandbox.run("claude", "plugin", "install", f"{name}@market")

    def mcp_report(self):
        return self.sandbox.run("claude", "mcp", "list")


class Codex(Driver):
    name = "codex"

    def set_up(self):
        self.skills = self.user_home / ".codex/skills"
        self.config = self.user_home / ".codex/config.toml"
        self.sandbox.environment["MOCK_KEY"] = "dummy"
        write(
            self.config,
            f'model = "m"\nmodel_provider = "mock"\n\n[model_providers.mock]\nname = "mock"\n'
            f'base_url = "{self.sandbox.url}/v1"\nenv_key = "MOCK_KEY"\nwire_api = "responses"\n\n'
            f'[projects."{self.project}"]\ntrust_level = "trusted"\n',
        )

    def command(self, message, resume):
        return ["codex", "exec", *["resume", "--last"] * resume, message]

    def load_skill_next(self, path):
        self.sandbox.call_tool_next("exec_command", {"cmd": f"cat {path}"})

    def read_next(self, path):
        """In parts, as the order says: one command's output is cut at 10 kB."""
        for lines in ("1,150p", "151,$p"):
            self.sandbox.call_tool_next("exec_command", {"cmd": f"sed -n '{lines}' {path}"})

    def touch_next(self, path):
        patch = f"*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"
        self.run_next(f"apply_patch <<'EOF'\n{patch}\nEOF")

    def run_next(self, command, unless=None):
        self.options = ["-s", "danger-full-access", "-c", "tools.update_plan.enabled=true"]
        self.sandbox.call_tool_next("exec_command", {"cmd": command}, unless)

    def start_item_next(self, item):
        plan = [{"step": item, "status": "in_progress"}]
        self.sandbox.call_tool_next("update_plan", {"plan": plan})

    def delegate_next(self, task):
        self.sandbox.call_tool_next("multi_agent_v1.spawn_agent", {"message": task})

    def hooks(self):
        return self.ask_app_server("hooks/list")["hooks"]

    def ask_app_server(self, question):
        with self.app_server() as (call, _):
            return call(question, cwds=[str(self.project)])["data"][0]

    @contextmanager
    def app_server(self):
        """Yield a function that calls a method, and the stream of what the server sends."""
        server = self.sandbox.start(
            "codex", "app-server", stdin=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        received = map(json.loads, server.stdout)

        def call(method, **params):
            request = {"id": method, "method": method, "params": params}
            print(json.dumps(request), file=server.stdin, flush=True)
            return next(each for each in received if each.get("id") == method)["result"]

        client = {"name": "test", "version": "0"}
        call("initialize", clientInfo=client, capabilities={"experimentalApi": True})
        yield call, received
        server.stdin.close()

    def accept_hooks(self):
        """Write what `/hooks` writes when the user trusts them."""
        with self.config.open("a") as file:
            for hook in self.hooks():
                file.write(f'\n[hooks.state."{hook["key"]}"]\n')
                file.write(f'trusted_hash = "{hook["currentHash"]}"\n')

    def install_plugins(self, market):
        names = sorted(each.name for each in market.iterdir())
        for name in names:
            write(market / name / ".codex-plugin/plugin.json", {"name": name, "version": "1.0.0"})
        plugins = [{"name": n, "source": {"source": "local", "path": f"./{n}"}} for n in names]
        write(market / ".agents/plugins/marketplace.json", {"name": "market", "plugins": plugins})
        self.sandbox.run("codex", "plugin", "marketplace", "add", market)
        for name in names:
            self.sandbox.run("codex", "plugin", "add", f"{name}@market")

    def mcp_report(self):
        # Codex waits only for a server that is required.
        self.sandbox.run("codex", "exec", "-c", "mcp_servers.sea.required=true", "hello")
        return json.dumps(self.sandbox.take_requests())


class Gemini(Driver):
    name = "gemini"

    def set_up(self):
        folder = self.user_home / ".gemini"
        self.skills = folder / "skills"
        self.sandbox.environment |= {
            "GEMINI_API_KEY": "dummy",
            "GOOGLE_GEMINI_BASE_URL": self.sandbox.url,
        }
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": False},
        }
        write(folder / "settings.json", "// Gemini allows comments.\n" + json.dumps(settings))
        write(folder / "trustedFolders.json", {str(self.project): "TRUST_FOLDER"})

    def command(self, message, resume):
        return ["gemini", "-m", "gemini-2.5-flash", *["--resume", "latest"] * resume, "-p", message]

    def load_skill_next(self, path):
        self.options = ["--allowed-tools", "activate_skill"]
        self.sandbox.call_tool_next("activate_skill", {"name": path.parent.name})

    def read_next(self, path):
        self.sandbox.call_tool_next("read_file", {"file_path": str(path)})

    touch_next = read_next

    def run_next(self, command, unless=None):
        self.options = ["--yolo"]
        self.sandbox.call_tool_next("run_shell_command", {"command": command}, unless)

    def start_item_next(self, item):
        todos = [{"description": item, "status": "in_progress"}]
        self.sandbox.call_tool_next("write_todos", {"todos": todos})

    def delegate_next(self, task):
        self.sandbox.call_tool_next("invoke_agent", {"agent_name": "generalist", "prompt": task})

    def install_plugins(self, market):
        for plugin in sorted(market.iterdir()):
            write(plugin / "gemini-extension.json", {"name": plugin.name, "version": "1.0.0"})
            self.sandbox.run("gemini", "extensions", "link", plugin, "--consent")

    def mcp_report(self):
        return self.sandbox.run("gemini", "mcp", "list")


class OpenClaw(Driver):
    name = "openclaw"

    def set_up(self):
        self.skills = self.user_home / ".openclaw/skills"
        self.config = self.user_home / ".openclaw/openclaw.json"
        self.sessions = 0
        provider = {
            "baseUrl": f"{self.sandbox.url}/v1",
            "apiKey": "dummy",
            "api": "openai-completions",
            "models": [{"id": "m", "name": "m"}],
        }
        defaults = {"model": {"primary": "mock/m"}, "workspace": str(self.project)}
        config = {"agents": {"defaults": defaults}, "models": {"providers": {"mock": provider}}}
        write(self.config, "// OpenClaw reads JSON5.\n" + json.dumps(config, indent=2))

    def command(self, message, resume):
        self.sessions += not resume
        return ["openclaw", "agent", "--local", "--session-id", f"s{self.sessions}", "-m", message]

    def load_skill_next(self, path):
        self.sandbox.call_tool_next("read", {"path": str(path)})

    read_next = touch_next = load_skill_next

    def run_next(self, command, unless=None):
        self.sandbox.call_tool_next("exec", {"command": command}, unless)

    def start_item_next(self, item):
        plan = [{"step": item, "status": "in_progress"}]
        self.sandbox.call_tool_next("tool_call", {"id": "progress_card", "args": {"plan": plan}})

    def delegate_next(self, task):
        self.sandbox.call_tool_next("tool_call", {"id": "sessions_spawn", "args": {"task": task}})

    def install_plugins(self, market):
        folders = sorted(market.iterdir())
        for plugin in folders:
            package = {"name": plugin.name, "version": "1.0.0", "type": "module"}
            write(plugin / "package.json", package | {"openclaw": {"extensions": ["./index.js"]}})
            manifest = {
                "id": plugin.name,
                "skills": ["./skills"],
                "configSchema": {"type": "object"},
            }
            write(plugin / "openclaw.plugin.json", manifest)
            write(
                plugin / "index.js", f'export default {{ id: "{plugin.name}", register() {{}} }};'
            )
        paths = json.dumps(list(map(str, folders)))
        self.sandbox.run("openclaw", "config", "set", "plugins.load.paths", paths)

    def mcp_report(self):
        return self.sandbox.run("openclaw", "mcp", "probe", "sea")


DRIVERS = {driver.name: driver for driver in (ClaudeCode, Codex, Gemini, OpenClaw)}
