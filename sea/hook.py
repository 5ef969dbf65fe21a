"""The program that a host runs on each event: `sea-hook HOST [--home DIR] [--observe] [--slim]`.

It is a byte pipe to the daemon, which knows the hosts' formats, and it exits 0 within its
deadline whatever happens. The user waits for every import here, so it uses nothing of SEA's,
and for an ordinary message only the C halves of `os`, `socket` and `threading`.
"""

import _socket
import _thread
import sys
import time

if sys.platform == "win32":
    import os as _os
else:
    import posix as _os

TYPE_CHECKING = False  # as `typing` has it, without the import
if TYPE_CHECKING:
    from subprocess import Popen

WINDOWS = sys.platform == "win32"
PROTOCOL = 1
DEADLINE_MS = 1000
STARTING_FACTOR = 3
MAX_INPUT_BYTES = 16 << 20
KEPT_OF_RESULT_BYTES = 1 << 16  # SEA reads a tool's result only for its status
MAX_BACKOFF_S = 300
INSIDE = "SEA_INSIDE"  # set for SEA's own children, so that an agent they run does not recurse
PROBE = "SEA_PROBE"  # set for a test message, which is not recorded and can wait
NAME_HOME = "sea-home"  # as the value of PROBE, it has the hook print its home and leave
PROBE_DEADLINE_MS = 20_000
ATTEMPTS = f"starting-{PROTOCOL}"  # so that an older install's failures hold back no newer one
TOLD = "told-"  # begins the name of an empty file for each conversation that had a notice
# Quotes in a JSON string are escaped, so these can only be keys.
_RESULT = b'"tool_response":'
_BEFORE_RESULT = b'"session_id":', b'"cwd":', b'"hook_event_name":', b'"tool_input":'
_FILE_NAMES = sys.getfilesystemencoding(), sys.getfilesystemencodeerrors()
USAGE = "Usage: sea-hook claude-code|codex|gemini|openclaw|json [--home DIR] [--observe] < PAYLOAD"

# These move a host's folders or decide which skills it offers. No other value is sent.
VARIABLES = (
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_PLUGIN_CACHE_DIR",
    "CLAUDE_CONFIG_DIR",
    "CLAUDE_PROJECT_DIR",
    "CODEX_HOME",
    "GEMINI_CLI_HOME",
    "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
    "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
    "GEMINI_CLI_TRUST_WORKSPACE",
    "GEMINI_CLI_TRUSTED_FOLDERS_PATH",
    "OPENCLAW_BUNDLED_SKILLS_DIR",
    "OPENCLAW_CONFIG_PATH",
    "OPENCLAW_HOME",
    "OPENCLAW_PROFILE",
    "OPENCLAW_STATE_DIR",
    "OPENCLAW_WORKSPACE_DIR",
    "PATH",
    "SEA_AGENT",
    "SEA_OPENCLAW_AGENT",
    "SEA_OPENCLAW_PACKAGE",
    "SEA_OPENCLAW_WORKSPACE",
    "SEA_SKILLS",
)
# OpenClaw's skills can require that a variable is set, and a gateway sees those skills too.
_NEED_VARIABLE_NAMES = ("openclaw", "json")
# What the daemon inherits: for the system, the model's cache and runtime, and reaching a server.
_INHERITED = r"""(?ix) HOME | USER | LOGNAME | PATH | LANG | LC_.* | TZ | TMPDIR | (DY)?LD_.*
    | USERPROFILE | USERNAME | HOMEDRIVE | HOMEPATH | (LOCAL)?APPDATA | PROGRAMDATA | PATHEXT
    | SYSTEMROOT | SYSTEMDRIVE | WINDIR | COMSPEC | TE?MP | PROCESSOR_.*
    | XDG_.* | HF_HOME | HF_HUB_.* | HUGGINGFACE_HUB_CACHE | .*_NUM_THREADS
    | (HTTPS?|ALL|NO)_PROXY | SSL_CERT_(FILE|DIR) | SEA_(HOME|BUNDLE|STORE) | PG[A-Z]+"""


class HookError(Exception):
    """Why a message went without SEA, in words for `sea status`."""


class Address:
    """The line in which the daemon says how to reach it, and how long to wait for it."""

    def __init__(self, folder: str) -> None:
        self.protocol, self.key, self.place = 0, "", ""
        self.deadline_ms, self.starting_ms = DEADLINE_MS, STARTING_FACTOR * DEADLINE_MS
        try:
            with open(f"{folder}/address", "rb") as file:
                line = file.read()
            if not line:  # left by a daemon that found the disk full
                self.protocol, self.place = PROTOCOL, f"{folder}/daemon.sock"
            *numbers, key, place = line[:-1].decode(*_FILE_NAMES).split(" ", 5)
            protocol, self.deadline_ms, self.starting_ms, inode = map(int, numbers)
            if inode == _os.stat(folder).st_ino:  # a copied home must not use the first's daemon
                self.protocol, self.key, self.place = protocol, key, place
        except (OSError, ValueError):
            pass

    def connect(self, timeout_s: float | None = None) -> _socket.socket:
        """Connect, and make sure that it is this user's daemon before telling it anything."""
        tcp = self.place.isdigit()
        if not tcp and _os.stat(self.place).st_uid != _os.geteuid():
            raise PermissionError(f"{self.place} belongs to another user")
        link = _socket.socket(_socket.AF_INET if tcp else _socket.AF_UNIX)
        try:
            link.settimeout(timeout_s)
            link.connect(("127.0.0.1", int(self.place)) if tcp else self.place)
            # Anyone may take a dead daemon's port. Only ours knows the key's other half.
            if tcp and self.exchange(link, "/proof")[1] != self.key[32:].encode():
                raise ConnectionError(f"port {self.place} belongs to another program")
        except OSError:
            link.close()
            raise
        return link

    def send(self, link: _socket.socket, target: str, body: bytes = b"") -> None:
        head = f"POST {target} HTTP/1.1\r\nHost: sea\r\nAuthorization: Bearer {self.key[:32]}\r\n"
        link.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    def exchange(self, link: _socket.socket, target: str, body: bytes = b"") -> tuple[bool, bytes]:
        """Return whether the daemon did as asked, and its answer."""
        self.send(link, target, body)
        reply = b""
        while chunk := link.recv(1 << 16):
            reply += chunk
            head, ended, answer = reply.partition(b"\r\n\r\n")
            length = head.partition(b"content-length: ")[2].partition(b"\r")[0]
            if ended and length.isdigit() and len(length) < 20 and len(answer) >= int(length):
                return head.startswith(b"HTTP/1.1 200"), answer
        raise ConnectionError("the daemon went away before it answered")


def run_folder(home: str) -> str:
    """Return the private folder for the daemon's lock and address, made if need be."""
    if not WINDOWS and _os.access(f"{home}/run/", _os.W_OK):
        return f"{home}/run"
    import os

    folder = os.path.join(home, "run")
    try:
        if not os.path.isdir(folder):
            os.makedirs(home, 0o700, exist_ok=True)
            os.makedirs(folder, 0o700, exist_ok=True)
        if WINDOWS or os.access(folder, os.W_OK):
            return folder
    except OSError:
        if WINDOWS:
            raise
    return spare_folder(home, make=True)


def spare_folder(home: str, *, make: bool) -> str:
    """Return the folder that stands in where the home is read-only, or too deep for a socket."""
    import os
    from zlib import crc32

    # Not $TMPDIR, on which two hosts may disagree.
    folder = f"/tmp/sea-{os.geteuid()}-{crc32(os.fsencode(os.path.realpath(home))):x}"
    if make:
        os.makedirs(folder, 0o700, exist_ok=True)
    status = os.lstat(folder)
    if status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not this user's private folder")
    return folder


def start_daemon(home: str, folder: str) -> "Popen[bytes]":
    """Start this install's daemon, holding nothing of the host's open."""
    import os
    import subprocess

    install = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    code = "import sys; sys.path.insert(0, sys.argv[1]); import sea.server.launch as d; d.main()"
    with open(f"{folder}/daemon.log", "ab") as log:
        return subprocess.Popen(
            [sys.executable, "-I", "-c", code, install, home],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            cwd=folder if WINDOWS or not os.path.isdir(home) else home,
            env={**daemon_environment(home), INSIDE: "1"},
            start_new_session=True,
            creationflags=0x08000200 if WINDOWS else 0,  # no window, a group of its own
        )


def daemon_environment(home: str) -> dict[str, str]:
    """The daemon outlives its starter, so its only secrets are the keys that config.toml names."""
    import os
    import re

    try:
        with open(f"{home}/config.toml", encoding="utf-8", errors="replace") as file:
            keys = re.findall(r"api_key_env\W+(\w+)", file.read())
    except OSError:
        keys = []
    names = [name for name in os.environ if re.fullmatch(_INHERITED, name)]
    return {name: os.environ[name] for name in names + keys if name in os.environ}


class Call:
    """One run of the hook. It ends in `finish`, from this thread or from the watchdog."""

    def __init__(self, host: str, *, observe: bool, slim: bool) -> None:
        self.began = time.monotonic()
        self.host, self.observe, self.slim = host, observe, slim
        self.home, self.payload = "", b""
        self.ending = _thread.allocate_lock()
        self.probe = bool(variable(PROBE))
        self.folder = ""
        self.deadline_ms = DEADLINE_MS
        self.awaited = "the host's input did not end"

    def run(self) -> None:
        try:
            self.folder = run_folder(self.home)
            address = Address(self.folder)
            self.deadline_ms = address.deadline_ms
        finally:  # the input says whom to tell of a failure
            _thread.start_new_thread(self.watch, ())
            self.payload = read_input()
        self.awaited = "the daemon did not answer"
        try:
            self.ask(address)
        except OSError:
            self.deadline_ms = address.starting_ms
            if is_tool_call(self.payload):  # an agent makes hundreds, so none waits for a start
                self.start_for_later()
            else:
                self.ask(self.await_daemon())

    def ask(self, address: Address) -> None:
        if address.protocol != PROTOCOL:
            raise ConnectionError("the daemon is of another version")
        link = address.connect()
        turn = _os.urandom(8).hex()
        options = f"observe={self.observe:d}&slim={self.slim:d}&ms={self.left_ms():.0f}"
        body = surroundings(self.host) + b"\0\0" + self.payload
        done, answer = address.exchange(link, f"/hook/{self.host}?turn={turn}&{options}", body)
        if not done:
            raise HookError(answer.decode(errors="replace"))
        self.ending.acquire()
        try:
            while answer:
                answer = answer[_os.write(1, answer) :]
            address.send(link, f"/taken/{turn}")
        finally:
            _os._exit(0)

    def start_for_later(self) -> None:
        try:
            self.start_unless_started()
        except HookError:  # the next message reports it
            return

    def await_daemon(self) -> Address:
        self.awaited = "the daemon did not start"
        process = self.start_unless_started()
        while True:
            time.sleep(0.01)
            address = Address(self.folder)
            try:
                if address.protocol == PROTOCOL:
                    address.connect().close()
                    self.deadline_ms = max(address.starting_ms, address.deadline_ms)
                    self.awaited = "the daemon was still starting"
                    return address
            except OSError:
                pass
            if process and process.poll():
                with open(f"{self.folder}/{ATTEMPTS}", "ab", buffering=0) as attempts:
                    attempts.write(b"!")
                raise HookError(f"The daemon could not start. See {self.folder}/daemon.log.")

    def start_unless_started(self) -> "Popen[bytes] | None":
        """Start the daemon, once for all the hooks that race, and ever more rarely if it fails.

        The file of attempts gains a dot for each one and a `!` for each known failure.
        A daemon that is up removes it.
        """
        path = f"{self.folder}/{ATTEMPTS}"
        with open(path, "a+b", buffering=0) as file:
            age_s = abs(time.time() - _os.stat(path).st_mtime)
            file.seek(0)
            attempts = file.read()
            pending = attempts.endswith(b".")
            if pending and 1000 * age_s < (PROBE_DEADLINE_MS if self.probe else self.deadline_ms):
                return None
            pause_s = min(2 ** attempts.count(b".") + 10 * pending, MAX_BACKOFF_S)
            if attempts and age_s < pause_s:
                raise HookError(f"The daemon has not started. See {self.folder}/daemon.log.")
            try:
                file.write(b".")
                won = file.tell() == len(attempts) + 1  # appends are atomic, so one racer sees this
            except OSError:  # a full disk; the daemon's lock settles the race
                won = True
        return start_daemon(self.home, self.folder) if won else None

    def left_ms(self) -> float:
        allowed_ms = PROBE_DEADLINE_MS if self.probe else self.deadline_ms
        return allowed_ms - 1000 * (time.monotonic() - self.began)

    def watch(self) -> None:
        while self.left_ms() > 0:
            time.sleep(max(self.left_ms(), 0) / 1000)
        self.finish(f"Gave up after {time.monotonic() - self.began:.1f} s: {self.awaited}.")

    def finish(self, failure: str) -> None:
        """Let the message go on without SEA, say so, and leave the reason for `sea status`."""
        self.ending.acquire()
        try:
            if self.host == "json":
                _os.write(1, b'{"context": "", "activated": []}\n')
            elif failure and not (self.probe or self.observe):
                _os.write(1, self.notice(failure))
            if self.probe:
                print(failure, file=sys.stderr, flush=True)
            elif self.folder and failure:
                self.leave(f"failure-{self.host}", failure.encode(errors="replace"))
            if failure.endswith("did not answer."):
                self.start_unless_started()  # a second daemon replaces a hung one, or leaves
        finally:
            _os._exit(0)

    def notice(self, failure: str) -> bytes:
        """Tell a conversation's user once, until the daemon answers again."""
        import json
        from zlib import crc32

        try:
            fields = json.loads(self.payload.decode("utf-8-sig", "replace"), strict=False)
        except (ValueError, RecursionError):
            return b""
        if not (isinstance(fields, dict) and "prompt" in fields):
            return b""
        told = f"{TOLD}{self.host}-{crc32(ascii(fields.get('session_id')).encode()):x}"
        if _os.access(f"{self.folder}/{told}", _os.F_OK):
            return b""
        rest = (
            "--slim is on, so the agent may have none" if self.slim else "The agent is on its own"
        )
        text = f"SEA could not choose skills for this message. {rest} until SEA answers again."
        if self.host in ("claude-code", "codex", "gemini"):
            answer = {"systemMessage": f"{text} {failure} `sea doctor` checks the set-up."}
        elif self.slim:  # without the cause, which may quote the user's settings
            answer = {"context": through_agent(f"{text} `sea doctor` gives the cause.")}
        else:
            return b""
        if self.folder:
            self.leave(told, b"")
        return json.dumps(answer).encode()

    def leave(self, name: str, data: bytes) -> None:
        try:
            with open(f"{self.folder}/{name}", "wb") as file:
                file.write(data)
        except OSError:
            return


def through_agent(notice: str) -> str:
    """Return *notice* as context, for a host that has no way to show it."""
    return f"[SEA notice] Tell the user this, briefly: {notice}"


def read_input() -> bytes:
    """Read to the end, even past the limit, since a host may stumble on a closed pipe.

    A tool's long result is cut, and a null then ends the payload.
    """
    payload, size, kept = bytearray(), 0, MAX_INPUT_BYTES
    while chunk := _os.read(0, 1 << 16):
        size += len(chunk)
        if len(payload) < kept:
            payload += chunk
            at = payload.find(_RESULT, -len(chunk) - len(_RESULT))
            if at > 0 and all(0 < payload.find(key) < at for key in _BEFORE_RESULT):
                kept = min(kept, at + KEPT_OF_RESULT_BYTES)
    if size <= kept:
        return bytes(payload)
    if kept < MAX_INPUT_BYTES:
        return bytes(payload[:kept]) + b"\0"
    raise HookError(f"The input was {size >> 20} MB; the limit is {MAX_INPUT_BYTES >> 20}.")


def is_tool_call(payload: bytes) -> bool:
    """Tell a host's tool event, or a gateway's, without the time that importing `json` takes."""
    after_event = (b"".join(part[:80].split()) for part in payload.split(b'"event"')[1:])
    return b'"tool_name":' in payload or any(each.startswith(b':"tool"') for each in after_event)


def variable(name: str) -> str:
    if sys.platform == "win32":
        return _os.environ.get(name, "")
    return _os.environ.get(name.encode(), b"").decode(*_FILE_NAMES)


def surroundings(host: str) -> bytes:
    try:
        cwd = _os.getcwdb()
    except OSError:
        import os

        cwd = os.path.expanduser(b"~")
    values = {name: variable(name) for name in (*VARIABLES, "HOME", "USERPROFILE", PROBE)}
    if host in _NEED_VARIABLE_NAMES:
        for key, value in _os.environ.items():
            name = key if isinstance(key, str) else key.decode(*_FILE_NAMES)
            values.setdefault(name, "1" if value else "")
    sent = (f"{name}={value}".encode(*_FILE_NAMES) for name, value in values.items() if value)
    return b"\0".join((cwd, *sent))


def locate_home(given: str | None) -> str:
    """Follow the rule of `sea.config.Home.locate`."""
    chosen = given or variable("SEA_HOME") or "~/.sea"
    if not WINDOWS and chosen[0] == "/" and {"", ".", ".."}.isdisjoint(chosen[1:].split("/")):
        return chosen  # as `sea connect` writes it
    import os

    if chosen == "~/.sea" and not os.path.exists(os.path.expanduser(chosen)):
        original = os.path.isdir(os.path.expanduser("~/.clawdbot/skill-memory"))
        chosen = "~/.clawdbot" if original else chosen
    return os.path.abspath(os.path.expanduser(chosen))


def main() -> None:
    host, *options = sys.argv[1:] or [""]
    if not (host.isascii() and host.replace("-", "_").isidentifier()) or host.startswith("-"):
        print(USAGE, file=sys.stderr)
        return
    given = dict(zip(options, options[1:], strict=False)).get("--home")  # noqa: RUF007
    given = next((each[7:] for each in options if each.startswith("--home=")), given)
    call = Call(host, observe="--observe" in options, slim="--slim" in options)
    if sys.platform == "win32":
        import msvcrt

        for stream in (0, 1):
            msvcrt.setmode(stream, _os.O_BINARY)
    try:
        if not variable(INSIDE):
            call.home = locate_home(given)
            if variable(PROBE) == NAME_HOME:
                _os.write(1, f"{NAME_HOME}={call.home}\n".encode(*_FILE_NAMES))
                return
            call.run()
    except BaseException as error:
        call.finish(str(error) or type(error).__name__)
    call.finish("")


if __name__ == "__main__":
    main()
