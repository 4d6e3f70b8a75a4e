"""What the worker takes away from itself, on top of the namespaces that it starts in."""

import ctypes
import errno
import os
import resource
import signal
import struct

PR_SET_DUMPABLE, PR_SET_SECCOMP, PR_SET_NO_NEW_PRIVS = 4, 22, 38
SECCOMP_MODE_FILTER = 2
CLONE_NEWUSER = 0x10000000
OPEN_FILES = 64

ResourceLimits = list[tuple[int, tuple[int, int]]]

# Each pair holds the number on x86-64, then on arm64.
MACHINES = ("x86_64", "aarch64")
AUDIT_ARCH = (0xC000003E, 0xC00000B7)
CLONE, CLONE3, PRLIMIT = (56, 220), (435, 435), (302, 261)
REFUSED = {
    # Not every address family is confined by a network namespace.
    "socket": (41, 198),
    "io_uring_setup": (425, 425),
    # These outlive the process that made them, or hold memory that no process is charged for.
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "mq_open": (240, 180),
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    # These work on any process of the same user, so they could slow the supervisor and every later call.
    "setpriority": (141, 140),
    "sched_setparam": (142, 118),
    "sched_setscheduler": (144, 119),
    "sched_setaffinity": (203, 122),
    "sched_setattr": (314, 274),
    "ioprio_set": (251, 30),
    # Parts of the kernel that no tool needs.
    "ptrace": (101, 117),
    "unshare": (272, 97),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
}

# Classic BPF, over the kernel's `struct seccomp_data`.
LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER, ARCH, FIRST_ARGUMENT = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000
X32_CALLS = 0x40000000


def confine_supervisor(user: int | None) -> None:
    """Put this process beyond the reach of its children, which run as the same user."""
    if os.getpid() != 1:
        # Process 1 ignores signals from its own namespace, and only there is `kill(-1)` safe.
        raise RuntimeError("the worker must be the first process of its own namespace")
    if user is not None:
        os.setgroups([])
        os.setgid(user)
        os.setuid(user)
    if os.getuid() == 0:
        raise RuntimeError("the worker must not run as root")
    os.environ.clear()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _prctl(PR_SET_DUMPABLE, 0)  # closes /proc/1/mem and /proc/1/fd
    _install(_system_call_filter(os.uname().machine))


def refuse_sockets() -> None:
    """Only that, for trusted code that must reach no server. Other systems than Linux have no such filter."""
    if os.uname().sysname == "Linux" and os.uname().machine in MACHINES:
        socket = REFUSED["socket"][MACHINES.index(os.uname().machine)]
        refuse = [_step(IF_EQUAL, socket, skip_if_not=1), _step(RETURN, FAIL_WITH | errno.EPERM)]
        _install([_step(LOAD, NUMBER), *refuse, _step(RETURN, ALLOW)])


def _install(program: list[bytes]) -> None:
    _prctl(PR_SET_NO_NEW_PRIVS, 1)
    instructions = ctypes.create_string_buffer(b"".join(program))
    header = ctypes.create_string_buffer(struct.pack("HP", len(program), ctypes.addressof(instructions)))
    _prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, ctypes.addressof(header))


def call_limits(memory_bytes: int, processes: int) -> ResourceLimits:
    limits = []
    for kind, limit in (
        (resource.RLIMIT_AS, memory_bytes),
        (resource.RLIMIT_NPROC, processes + 1),  # the supervisor counts too
        (resource.RLIMIT_NOFILE, OPEN_FILES),
        (resource.RLIMIT_CORE, 0),
    ):
        ceiling = resource.getrlimit(kind)[1]
        allowed = limit if ceiling == resource.RLIM_INFINITY else min(limit, ceiling)
        limits.append((kind, (allowed, allowed)))
    return limits


def confine_call(limits: ResourceLimits) -> None:
    os.setsid()
    for kind, limit in limits:
        resource.setrlimit(kind, limit)


def _system_call_filter(machine: str) -> list[bytes]:
    if machine not in MACHINES:
        raise RuntimeError(f"the sandbox runs on x86-64 and arm64, not on {machine}")
    column = MACHINES.index(machine)
    allow, refuse = _step(RETURN, ALLOW), _step(RETURN, FAIL_WITH | errno.EPERM)
    load_argument = _step(LOAD, FIRST_ARGUMENT)

    def on_call(numbers: tuple[int, int], *steps: bytes) -> list[bytes]:
        return [_step(IF_EQUAL, numbers[column], skip_if_not=len(steps)), *steps]

    return [
        *(_step(LOAD, ARCH), _step(IF_EQUAL, AUDIT_ARCH[column], skip_if_so=1), refuse),
        *(_step(LOAD, NUMBER), _step(IF_AT_LEAST, X32_CALLS, skip_if_not=1), refuse),
        *(step for numbers in REFUSED.values() for step in on_call(numbers, refuse)),
        # A filter cannot read clone3's flags. On ENOSYS the C library falls back to clone.
        *on_call(CLONE3, _step(RETURN, FAIL_WITH | errno.ENOSYS)),
        *on_call(CLONE, load_argument, _step(IF_ANY_BIT, CLONE_NEWUSER, skip_if_not=1), refuse, allow),
        # A process may change only its own limits, which it names as process 0.
        *on_call(PRLIMIT, load_argument, _step(IF_EQUAL, 0, skip_if_so=1), refuse, allow),
        allow,
    ]


def _step(operation: int, operand: int, *, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_so, skip_if_not, operand)


def _prctl(option: int, first: int, second: int = 0) -> None:
    arguments = map(ctypes.c_ulong, (first, second, 0, 0))
    if ctypes.CDLL(None, use_errno=True).prctl(option, *arguments) != 0:
        raise OSError(ctypes.get_errno(), f"the kernel refused prctl({option})")
