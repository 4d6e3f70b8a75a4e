"""What a call takes up in the sandbox, measured from outside the call."""

import os
import resource
from contextlib import suppress
from pathlib import Path

WRITABLE_FOLDERS = ("/tmp", "/dev/shm", "/dev/mqueue")
OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")
INODE_BYTES = 1024


def memory_bytes() -> int:
    """Resident memory of every process but the supervisor, plus the files in /tmp, which live in memory."""
    tmp = os.statvfs("/tmp")
    total = (tmp.f_blocks - tmp.f_bfree) * tmp.f_frsize + (tmp.f_files - tmp.f_ffree) * INODE_BYTES
    for process in Path("/proc").iterdir():
        if process.name.isdigit() and process.name != "1":
            total += _process_bytes(process)
    return total


def _process_bytes(process: Path) -> int:
    # Threads share one count, but a main thread that has ended reports none.
    with suppress(OSError):
        for thread in (process / "task").iterdir():
            with suppress(OSError):
                if pages := int((thread / "statm").read_bytes().split()[1]):
                    return pages * resource.getpagesize()
    return 0


def address_bytes() -> int:
    """The size of this process's address space."""
    return int(Path("/proc/self/statm").read_bytes().split()[0]) * resource.getpagesize()


def oom_kills() -> int:
    """How many processes the kernel has killed in this container for want of memory."""
    for counter in OOM_COUNTERS:
        with suppress(OSError, ValueError):
            words = Path(counter).read_text().split()
            return int(words[words.index("oom_kill") + 1])
    return 0


def writable_folders() -> list[bytes]:
    return [os.fsencode(folder) for folder in WRITABLE_FOLDERS if Path(folder).exists()]


def folder_stamps(folders: list[bytes]) -> list[int]:
    """Changes when anything is written to the sandbox's file system. No process can set a ctime back."""
    stamps = [os.statvfs(b"/tmp").f_ffree]  # /tmp has folders from the start if Python is installed there
    for folder in folders:
        stamps.append(os.stat(folder).st_ctime_ns)  # noqa: PTH116 (runs at every call)
    return stamps
