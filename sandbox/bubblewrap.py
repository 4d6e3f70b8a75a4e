"""Workers in Linux namespaces, made by bubblewrap around the caller's own Python."""

import os
import secrets
import shutil
import signal
import socket
import stat
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from . import libraries
from .connection import ENVIRONMENT, PYTHON_ARGUMENTS, TRANSIENT_USERS
from .protocol import SandboxError

NOBODY = 65534
CAP_SYS_ADMIN = 21
STOP_SECONDS = 2.0
SYSTEM_PYTHON = Path("/usr/bin/python3")
SYSTEM_LIBRARIES = ("/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/share/zoneinfo", "/etc/ld.so.cache")
NAMESPACES = ("--unshare-ipc", "--unshare-pid", "--unshare-net", "--unshare-uts", "--unshare-cgroup-try")
SIGNS_OF_A_BLOCK = ("namespace", "uid map", "RTM_NEWADDR", "Operation not permitted")


class BubblewrapProcess:
    """Ends when its standard input closes. `--die-with-parent` would tie it to the thread that started it."""

    def __init__(self, heavy: bool = False) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxError("bubblewrap is not installed: on Linux, run `apt install bubblewrap`.")
        self.user: int | None = None
        python, prefix = _own_python()
        packages = libraries.installed_paths() if heavy else []
        privileges = ["--unshare-user"]
        credentials: dict[str, Any] = {}
        # The kernel puts no process limit on root, so the worker has to be someone else.
        if os.geteuid() == 0 and _may_mount():
            # Root mounts a Python that only root can reach.
            self.user = secrets.choice(TRANSIENT_USERS)
            privileges = ["--cap-drop", "ALL", "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID"]
        elif os.geteuid() == 0:
            credentials = {"user": NOBODY, "group": NOBODY, "extra_groups": []}
            packages = [path for path in packages if _anyone_reaches(path.resolve())]
            if not _anyone_reaches(python):
                python, prefix = SYSTEM_PYTHON.resolve(), Path("/usr")
        self.packages = list(dict.fromkeys(str(path.parent) for path in packages))
        command = [program, *NAMESPACES, *privileges, "--as-pid-1", "--hostname", "sandbox"]
        command += [*_mounts(python, prefix, packages), "--chdir", "/tmp", str(python), *PYTHON_ARGUMENTS]
        self._stopping = threading.Lock()
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._socket, theirs = socket.socketpair()
        try:
            with theirs:
                self._process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=self._errors,
                    env=ENVIRONMENT,
                    cwd="/",
                    start_new_session=True,  # no terminal, no Ctrl-C, and one group to kill
                    **credentials,
                )
        except OSError as error:
            self._socket.close()
            self._errors.close()
            raise SandboxError(f"bubblewrap could not be started: {error}.") from error

    def write(self, data: bytes, seconds: float) -> None:
        self._socket.settimeout(seconds)
        self._socket.sendall(data)

    def read(self, seconds: float) -> bytes:
        self._socket.settimeout(seconds)
        return self._socket.recv(1 << 17)

    def explain_exit(self) -> str:
        lines = []
        with suppress(ValueError):  # closed by another thread
            self._errors.seek(0)
            lines = self._errors.read(1 << 16).decode(errors="replace").strip().splitlines()
        cause = lines[-1] if lines else "it was killed"
        if cause.startswith("bwrap:") and any(sign in cause for sign in SIGNS_OF_A_BLOCK):
            return (
                f"bubblewrap may not create namespaces here ({cause}): give bwrap an AppArmor profile "
                "that allows `userns`, enable unprivileged user namespaces, or use Docker."
            )
        return f"The bubblewrap worker ended: {cause}."

    def stop(self) -> None:
        with self._stopping:
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            try:
                self._process.wait(STOP_SECONDS)
            except subprocess.TimeoutExpired:
                os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
            self._socket.close()
            self._errors.close()


def _own_python() -> tuple[Path, Path]:
    """The interpreter behind any virtual environment, and its prefix."""
    executable = getattr(sys, "_base_executable", sys.executable)
    return Path(executable).resolve(), Path(sys.base_prefix).resolve()


def _anyone_reaches(path: Path) -> bool:
    return all(folder.stat().st_mode & stat.S_IXOTH for folder in path.parents)


def _may_mount() -> bool:
    words = Path("/proc/self/status").read_text().split()
    return bool(int(words[words.index("CapEff:") + 1], 16) >> CAP_SYS_ADMIN & 1)


def _mounts(python: Path, prefix: Path, packages: list[Path]) -> list[str]:
    """The interpreter and its libraries, and no more of the host: /usr can hold an application's files."""
    # /tmp comes first, or it would hide a Python that is installed under it.
    mounts = ["--perms", "1777", "--tmpfs", "/tmp", "--proc", "/proc", "--dev", "/dev"]
    folders = (str(prefix / "lib"), str(prefix / sys.platlibdir))
    for path in dict.fromkeys((*SYSTEM_LIBRARIES, *folders, str(python))):
        # Left to itself, bwrap makes parent folders that only their owner can enter.
        mounts += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
    site = Path(sysconfig.get_path("stdlib")).resolve() / "site-packages"
    emptied = [str(site)] if site.is_relative_to(prefix) and site.is_dir() else []
    for path in emptied:
        mounts += ["--tmpfs", path]
    for package in packages:
        # Each keeps its path, since its shared objects may name others by a relative one.
        mounts += ["--dir", str(package.parent), "--ro-bind", str(package), str(package)]
    for path in (*emptied, "/dev", "/"):
        mounts += ["--remount-ro", path]
    return mounts
