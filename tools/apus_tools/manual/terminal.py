"""One Bash, which keeps its variables and its folder from command to command."""

import select
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PATIENCE_SECONDS = 120


class MismatchError(Exception):
    """What happened is not what the page says."""


def eventually(step: Callable[[], object]) -> None:
    """Repeats a step until it raises no mismatch."""
    deadline, pause = time.monotonic() + PATIENCE_SECONDS, 0.02
    while True:
        try:
            step()
            return
        except MismatchError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)
        pause = min(pause * 2, 1)


class Terminal:
    def __init__(self, environment: dict[str, str]) -> None:
        self.folder, self.count = Path(tempfile.mkdtemp(prefix="terminal-")), 0
        self.bash = subprocess.Popen(
            ["bash", "-o", "pipefail"], env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def ask(self, line: str, what: str) -> int:
        """Sends a line that prints one number."""
        assert self.bash.stdin and self.bash.stdout
        self.bash.stdin.write(f"{line}\n".encode())
        self.bash.stdin.flush()
        if not select.select([self.bash.stdout], [], [], PATIENCE_SECONDS)[0]:
            raise TimeoutError(f"this did not end: {what}")
        if not (answer := self.bash.stdout.readline()):
            raise EOFError(f"this ended the shell: {what}")
        return int(answer)

    def files(self, command: str) -> tuple[Path, Path]:
        self.count += 1
        script, output = self.folder / f"{self.count}.sh", self.folder / f"{self.count}.out"
        script.write_text(command)
        output.touch()
        return script, output

    def run(self, command: str) -> tuple[int, str]:
        """The exit status, and both streams of output."""
        script, output = self.files(command)
        status = self.ask(f"source {script} </dev/null >>{output} 2>&1; echo $?", command)
        return status, output.read_bytes().decode(errors="replace")

    def start(self, command: str, ready: str) -> "Server":
        script, output = self.files(command)
        # Job control gives it a process group of its own.
        pid = self.ask(f"set -m; bash {script} </dev/null >>{output} 2>&1 & set +m; echo $!", command)
        server = Server(self, pid, command, output)

        def has_started() -> None:
            is_running = server.is_running()
            if ready not in server.output():
                error = MismatchError if is_running else ChildProcessError
                raise error(f"this did not print {ready!r}: {command}\n{server.output()}")

        eventually(has_started)
        return server


class Server:
    """A command that goes on, as if in a terminal of its own."""

    def __init__(self, terminal: Terminal, group: int, command: str, log: Path) -> None:
        self.terminal, self.group, self.command, self.log = terminal, group, command, log

    def output(self) -> str:
        return self.log.read_bytes().decode(errors="replace")

    def is_running(self) -> bool:
        return self.terminal.run(f"kill -0 -- -{self.group}")[0] == 0

    def stop(self, signal: str = "TERM") -> None:
        def has_ended() -> None:
            if self.is_running():
                raise MismatchError(f"this did not stop: {self.command}")

        self.terminal.run(f"kill -{signal} -- -{self.group}")
        eventually(has_ended)
