"""What every back end must do. Docker's share runs with `tests/docker/run`."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import pytest

from sandbox import Block, HostError, Limits, SandboxError, open_sandbox

# The time is ample for an emulated engine, where a nested call waits for a new container.
LIMITS = Limits(seconds=120, memory_mb=128, processes=6, output_bytes=1_000_000, requests=20)
REPOSITORY = Path(__file__).parents[2]


class Bubblewrap:
    """Sees a worker from outside, by the id of its bwrap process."""

    name = "bubblewrap"
    handle = "_process.pid"

    def processes(self, worker):
        found = [int(worker)]
        for process in found:
            for children in Path(f"/proc/{process}/task").glob("*/children"):
                found += map(int, children.read_text().split())
        return found

    def is_running(self, process):
        with suppress(OSError):
            return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
        return False

    def kill(self, worker):
        os.kill(self.processes(worker)[1], signal.SIGKILL)


class Docker:
    """Sees a worker from outside, by the id of its container."""

    name = "docker"
    handle = "_container"

    def __init__(self):
        import docker

        self.api = docker.from_env(timeout=120).api

    def processes(self, worker):
        return [worker]

    def is_running(self, container):
        return bool(self.api.containers(all=True, filters={"id": container}))

    def kill(self, worker):
        self.api.kill(worker)


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(Bubblewrap, id="bubblewrap"),
        pytest.param(Docker, id="docker", marks=pytest.mark.docker),
    ],
)
def backend(request):
    return request.param()


@pytest.fixture(scope="module")
def sandbox(backend):
    with closing(open_sandbox(backend.name, LIMITS)) as opened:
        yield opened


def refuse(method, args, kwargs):
    raise HostError(f"there is no {method}")


def run(sandbox, body, host=refuse, trace=False, **arguments):
    """Run `body` as a function whose first statement is on line 2."""
    header = f"def tool({', '.join(['data: Data', *arguments])}):\n"
    code = header + textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return sandbox.run(code, "tool", arguments, host, trace=trace)


def value_of(sandbox, body, host=refuse, **arguments):
    outcome = run(sandbox, body, host, **arguments)
    assert outcome.status == "ok", outcome
    return outcome.value


def workers(backend, sandbox):
    return [attrgetter(backend.handle)(worker.process) for worker in sandbox._workers]


def all_end(backend, processes):
    patience = time.monotonic() + 120
    while any(map(backend.is_running, processes)) and time.monotonic() < patience:
        time.sleep(0.1)
    return not any(map(backend.is_running, processes))


# Calls


def test_arguments_go_in_and_the_value_and_prints_come_out(backend, sandbox):
    outcome = run(sandbox, "print('héllo', name); return {name: n + 1}", name="数据\n", n=1)
    assert (outcome.status, outcome.value, outcome.printed) == ("ok", {"数据\n": 2}, "héllo 数据\n\n")
    assert sandbox.name == backend.name


def test_values_come_back_as_json(sandbox):
    body = """
    import datetime, decimal
    return (1, 2), {3, 1}, {1: None}, decimal.Decimal("1.5"), datetime.date(2024, 2, 29), float("nan")
    """
    assert value_of(sandbox, body) == [[1, 2], [1, 3], {"1": None}, 1.5, "2024-02-29", None]


def test_data_asks_the_host_and_gets_rows_as_tuples(sandbox):
    asked = []

    def host(*request):
        asked.append(request)
        return [[1, "a"], [2, None]]

    assert value_of(sandbox, "return repr(data.sql('q', n=(1, 2)))", host) == "[(1, 'a'), (2, None)]"
    assert asked == [("sql", ["q"], {"n": [1, 2]})]


def test_long_messages_arrive_whole(sandbox):
    text = "".join(f"{n}é\n" for n in range(30_000))
    assert value_of(sandbox, "return data.echo(text)", lambda _, args, __: args[0], text=text) == text


def test_a_refusal_is_a_data_error(sandbox):
    outcome = run(sandbox, "x = 1\ndata.sparql()")
    assert (outcome.status, outcome.error, outcome.line) == ("error", "DataError: there is no sparql", 3)
    assert value_of(sandbox, "try: data.get()\nexcept DataError as e: return str(e)") == "there is no get"


def test_a_fault_of_the_host_reaches_the_caller(sandbox):
    with pytest.raises(ZeroDivisionError):
        run(sandbox, "try: data.sql()\nexcept BaseException: pass", lambda *_: 1 / 0)
    assert value_of(sandbox, "return 1") == 1


@pytest.mark.parametrize(
    ("body", "error", "line"),
    [
        ("x = 0\nreturn 1 / x", "ZeroDivisionError: division by zero", 3),
        ("import json\nreturn json.loads('')", "JSONDecodeError: Expecting value", 3),
        ("x = 1\nreturn (x", "SyntaxError: '(' was never closed", 3),
        ("raise ValueError('long\\n' * 9999)", "ValueError: long long", 2),
        ("return tool(data)", "RecursionError", 2),
        ("raise SystemExit(3)", "SystemExit: 3", 2),
        ("return input()", "EOFError", 2),
        ("return object()", "TypeError: a value of type object", None),
        ("import os; os._exit(3)", "SystemExit: the process exited with status 3", None),
        ("import os; os.abort()", "SystemExit: the process was killed by SIGABRT", None),
        ("import os; os.kill(os.getpid(), 9)", "SystemExit: the code ended its own process", None),
        ("data._outgoing.write(b'nonsense\\n')", "RuntimeError: the code wrote to", None),
    ],
)
def test_an_error_has_a_short_message_and_its_line(sandbox, body, error, line):
    outcome = run(sandbox, body)
    assert (outcome.status, outcome.line) == ("error", line)
    assert outcome.error.startswith(error)
    assert len(outcome.error) <= 300


def test_a_missing_function_is_named(sandbox):
    assert sandbox.run("x = 1", "x", {}, refuse).error == "NameError: the code defines no function named 'x'"


def test_a_trace_gives_blocks_with_the_variables_that_changed(sandbox):
    body = """
    total = 0
    seen = []
    for n in (1, 2):
        if n > 1:
            seen.append(n)
        total += n
    return total / 0
    """
    outcome = run(sandbox, body, trace=True)
    assert outcome.line == 8
    assert outcome.blocks == [
        Block(2, 3, {"total": "0", "seen": "[]"}),
        *(Block(4, 4, {"n": "1"}), Block(5, 5, {}), Block(7, 7, {"total": "1"})),
        *(
            Block(4, 4, {"n": "2"}),
            Block(5, 5, {}),
            Block(6, 6, {"seen": "[2]"}),
            Block(7, 7, {"total": "3"}),
        ),
        *(Block(4, 4, {}), Block(8, 8, {})),
    ]
    assert run(sandbox, body).blocks == []


def test_a_trace_of_a_long_loop_keeps_both_ends(sandbox):
    outcome = run(sandbox, "for n in range(200):\n    last = n\nreturn last", trace=True)
    assert [b.variables["last"] for b in outcome.blocks if b.first_line == 3] == [
        "0",
        "1",
        "2",
        "197",
        "198",
        "199",
    ]


def test_a_host_may_run_code_too(sandbox):
    def host(method, args, kwargs):
        return value_of(sandbox, "return n * data.call(n - 1) if n > 1 else 1", host, n=args[0])

    assert value_of(sandbox, "return data.call(2) + 10", host) == 12


def test_calls_from_several_threads_run_side_by_side(sandbox):
    together = threading.Barrier(3, timeout=LIMITS.seconds)

    def call(n):
        return value_of(sandbox, "return [n, data.wait()]", lambda *_: [together.wait(), n][1], n=n)

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(call, range(3))) == [[0, 0], [1, 1], [2, 2]]


def test_workers_stay_warm(backend, sandbox):
    value_of(sandbox, "return 1")
    before = set(workers(backend, sandbox))
    assert [run(sandbox, body).status for body in ("return 1", "1 / 0", "return 2")] == ["ok", "error", "ok"]
    assert set(workers(backend, sandbox)) == before


# Isolation


def test_no_network(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        body = "import socket; socket.socket().connect(('127.0.0.1', port))"
        assert run(sandbox, body, port=listener.getsockname()[1]).error.startswith("PermissionError")
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    # Behind the refusal, the worker also has a network of its own.
    interfaces = value_of(sandbox, "return open('/proc/net/dev').read().splitlines()[2:]")
    assert not any(line.split(":")[0].strip().startswith(("eth", "en", "wl")) for line in interfaces)


def test_no_host_files(sandbox, tmp_path):
    (tmp_path / "private").write_text("private")
    for path in (tmp_path / "private", Path(__file__)):
        assert run(sandbox, "return open(path).read()", path=str(path)).error.startswith("FileNotFoundError")


def test_only_tmp_is_writable(sandbox):
    body = """
    import os
    folders = ["/", "/dev", "/dev/shm", "/etc", "/usr/lib", os.path.dirname(os.__file__), "/tmp"]
    return [folder for folder in folders if os.access(folder, os.W_OK)]
    """
    assert value_of(sandbox, body) == ["/tmp"]


def test_no_privileges(sandbox):
    status = value_of(sandbox, "return dict(line.split(':', 1) for line in open('/proc/self/status'))")
    assert "0" not in status["Uid"].split()
    assert (int(status["CapEff"], 16), int(status["CapPrm"], 16), int(status["NoNewPrivs"])) == (0, 0, 1)


def test_no_environment(backend, monkeypatch):
    monkeypatch.setenv("TEST_API_KEY", "private")
    with closing(open_sandbox(backend.name, LIMITS)) as sandbox:
        assert value_of(sandbox, "import os; return dict(os.environ)") == {}


def test_nothing_is_carried_to_the_next_call(sandbox):
    leave = """
    import builtins, math, os
    builtins.left = math.pi = Data.left = os.environ["LEFT"] = "left"
    os.chdir("/")
    """
    look = """
    import builtins, math, os
    return hasattr(builtins, "left"), hasattr(Data, "left"), math.pi > 3, len(os.environ), os.getcwd()
    """
    value_of(sandbox, leave)
    assert value_of(sandbox, look) == [False, False, True, 0, "/tmp"]
    assert value_of(sandbox, "import pathlib; return pathlib.Path('/tmp/left').write_text('left')") == 4
    assert value_of(sandbox, "import os; return os.path.exists('/tmp/left')") is False


def test_memory_holds_nothing_of_an_earlier_call(sandbox):
    search = """
    import ctypes, re
    pattern = re.compile(b"%s[-]%s" % (first.encode(), second.encode()))
    found = 0
    for line in open("/proc/self/maps").readlines():
        if line.split()[1].startswith("rw"):
            start, end = (int(each, 16) for each in line.split()[0].split("-"))
            found += bool(pattern.search((ctypes.c_char * (end - start)).from_address(start)))
    return found
    """
    words = {"first": "quince", "second": "medlar"}
    assert value_of(sandbox, search, **words, present="quince-medlar") > 0
    assert value_of(
        sandbox, "print(text); return data.echo(text)", lambda *a: a[1], text="quince-medlar " * 999
    )
    assert value_of(sandbox, search, **words) == 0


def test_a_call_holds_only_its_own_pipes(sandbox):
    body = """
    import os, stat
    kinds = []
    for descriptor in range(64):
        try:
            kinds.append(stat.filemode(os.fstat(descriptor).st_mode)[0])
        except OSError:
            pass
    return "".join(kinds), len({os.fstat(descriptor).st_ino for descriptor in range(1, 5)})
    """
    assert value_of(sandbox, body) == ["cppppp", 3]  # /dev/null; prints twice, in, out and prints again


def test_a_call_cannot_stop_or_slow_the_next(sandbox):
    body = """
    import os, resource, signal
    os.kill(1, signal.SIGSTOP)
    os.kill(1, signal.SIGKILL)
    refused = 0
    for attempt in (
        lambda: os.setpriority(os.PRIO_PROCESS, 1, 19),
        lambda: os.sched_setaffinity(1, {0}),
        lambda: resource.prlimit(1, resource.RLIMIT_NOFILE, (0, 0)),
        lambda: open("/proc/1/mem", "wb"),
    ):
        try:
            attempt()
        except OSError:
            refused += 1
    return refused
    """
    assert [value_of(sandbox, body), value_of(sandbox, body)] == [4, 4]


def test_a_call_is_repeatable(sandbox):
    body = "import random; return random.random(), list({'a', 'b', 'c', 'd', 'e'})"
    assert value_of(sandbox, body) == value_of(sandbox, body)


def test_a_call_leaves_no_process(sandbox):
    body = """
    import os, threading, time
    if os.fork() == 0:
        os.setsid()
        time.sleep(600)
    threading.Thread(target=time.sleep, args=(600,)).start()
    """
    value_of(sandbox, body)
    others = "import os; return [p for p in os.listdir('/proc') if p.isdigit() and int(p) != os.getpid()]"
    assert value_of(sandbox, others) == ["1"]


# Limits


def test_time_is_limited(backend):
    with closing(open_sandbox(backend.name, replace(LIMITS, seconds=0.5))) as sandbox:
        for body in ("while True: pass", "import time; time.sleep(600)", "return 9 ** 9 ** 8"):
            outcome = run(sandbox, body)
            assert (outcome.status, outcome.error) == ("timeout", "TimeoutError: more than 0.5 s")

        def slow_host(*request):
            time.sleep(0.6)
            assert run(sandbox, "return 1").status == "timeout"  # it shares the outer call's time

        assert run(sandbox, "return data.call()", slow_host).status == "timeout"


@pytest.mark.parametrize(
    "body",
    [
        "return len(b'x' * (400 << 20))",
        "kept = []\nwhile True: kept.append(b'x' * (1 << 20))",
        "import os, time\nos.fork(); os.fork()\nkept = b'x' * (50 << 20)\ntime.sleep(600)",
        "import time\nkept = b'x' * (70 << 20)\nopen('/tmp/large', 'wb').write(kept)\ntime.sleep(600)",
    ],
    ids=["at once", "bit by bit", "across processes", "in files"],
)
def test_memory_is_limited(sandbox, body):
    outcome = run(sandbox, body)
    assert (outcome.status, outcome.error) == ("memory", "MemoryError: more than 128 MB")
    assert value_of(sandbox, "return len(b'x' * (40 << 20))") == 40 << 20


def test_processes_are_limited_for_each_call_alone(sandbox):
    body = """
    import os, time
    for running in range(1, 20):
        try:
            if os.fork() == 0:
                time.sleep(600)
        except BlockingIOError:
            break
    return [running, *data.call()]
    """

    def host(*request):
        return value_of(sandbox, body, lambda *_: [])

    assert value_of(sandbox, body, host) == [LIMITS.processes, LIMITS.processes]


@pytest.mark.parametrize("body", ["while True: print('x' * 9999)", "return 'x' * 2_000_000"])
def test_output_is_limited(sandbox, body):
    outcome = run(sandbox, body)
    assert (outcome.status, outcome.value) == ("output", None)
    assert len(outcome.printed) <= 4_003


def test_requests_are_limited(sandbox):
    asked = []
    outcome = run(sandbox, "while True: data.sql()", lambda *request: asked.append(request))
    assert (outcome.error, len(asked)) == ("DataError: more than 20 requests", 20)


# Lifetime


def test_a_killed_worker_is_replaced_or_reported(backend):
    with closing(open_sandbox(backend.name, LIMITS)) as sandbox:

        def kill_worker(*request):
            [worker] = workers(backend, sandbox)
            processes = backend.processes(worker)
            backend.kill(worker)
            assert all_end(backend, processes)

        kill_worker()
        assert value_of(sandbox, "return 1") == 1
        with pytest.raises(SandboxError, match="worker ended"):
            run(sandbox, "return data.sql()", kill_worker)
        assert value_of(sandbox, "return 2") == 2


def test_closing_ends_a_call_in_progress_and_leaves_nothing(backend):
    sandbox = open_sandbox(backend.name, LIMITS)
    started = threading.Event()
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(
            run, sandbox, "import time; data.go(); time.sleep(600)", lambda *_: started.set()
        )
        assert started.wait(LIMITS.seconds)
        processes = backend.processes(*workers(backend, sandbox))
        sandbox.close()
        assert not any(map(backend.is_running, processes))
        assert isinstance(call.exception(), SandboxError)
    sandbox.close()
    with pytest.raises(SandboxError, match="closed"):
        run(sandbox, "return 1")


def test_nothing_outlives_a_killed_parent(backend):
    program = f"""
import sandbox
opened = sandbox.open_sandbox({backend.name!r}, sandbox.Limits(seconds=600))
def host(*request):
    opened.run("def idle(data): pass", "idle", {{}}, host)
    print(*(worker.process.{backend.handle} for worker in opened._workers), flush=True)
code = "def busy(data):\\n import os, time\\n if os.fork(): data.go()\\n time.sleep(600)"
opened.run(code, "busy", {{}}, host)
"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, text=True, cwd=REPOSITORY
    ) as parent:
        try:
            busy_and_idle = parent.stdout.readline().split()
            processes = [process for worker in busy_and_idle for process in backend.processes(worker)]
            assert len(busy_and_idle) == 2
            assert all(map(backend.is_running, processes))
        finally:
            parent.kill()
    assert all_end(backend, processes)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_call_killed_from_outside_is_not_blamed(number):
    """Only with bubblewrap can a test reach the call's own process. The code that judges it is shared."""
    backend = Bubblewrap()
    with closing(open_sandbox(backend.name, LIMITS)) as sandbox:

        def kill_call(*request):
            *_, call = backend.processes(*workers(backend, sandbox))
            os.kill(call, number)
            assert all_end(backend, [call])

        kill_call()  # forked ahead, and still waiting
        assert value_of(sandbox, "return 1") == 1
        with pytest.raises(SandboxError, match=number.name):
            run(sandbox, "return data.sql()", kill_call)


@pytest.fixture
def libraries(backend):
    if backend.name == "docker" and os.environ.get("EVOLVE_SANDBOX_IMAGE") == "evolve-test-python":
        pytest.skip("the emulated engine's image has no pandas")


needs_libraries = pytest.mark.usefixtures("libraries")
LIBRARIES = "import numpy as np, pandas as pd\n"
SALES = LIBRARIES + "sales = pd.DataFrame({'town': ['Ayr', 'Ely', 'Ayr'], 'sum': [1, 2, None]})\n"


@needs_libraries
def test_the_libraries_are_loaded_already_and_only_for_code_that_uses_them(sandbox):
    loaded = "import sys\nreturn [name in sys.modules for name in ('num' + 'py', 'sci' + 'py.stats')]"
    assert value_of(sandbox, "if False: import pandas\n" + loaded) == [True, True]
    assert value_of(sandbox, loaded) == [False, False]
    fit = "from scipy import stats\nreturn stats.linregress([1, 2, 3], [3, 5, 7]).slope"
    assert value_of(sandbox, fit) == pytest.approx(2)
    assert value_of(sandbox, LIBRARIES + "return np.linalg.inv(np.eye(300) * 2).sum()") == 150


@pytest.mark.parametrize(
    ("returned", "value", "columns"),
    [
        ("sales[sales.town == 'Ayr']", [["Ayr", 1], ["Ayr", None]], ["town", "sum"]),
        ("sales.groupby('town')['sum'].sum()", [["Ayr", 1], ["Ely", 2]], ["town", "sum"]),
        ("sales.groupby('town').agg(['max']).head(1)", [["Ayr", 1]], ["town", "sum_max"]),
        ("sales.set_index('town', drop=False).head(1)", [["Ayr", 1]], ["town", "sum"]),
        ("sales.groupby('town').town.count()", [["Ayr", 2], ["Ely", 1]], ["town", "town"]),
        ("sales.iloc[1]", [["town", "Ely"], ["sum", 2]], ["label", "1"]),
        ("sales.head(0)", [], ["town", "sum"]),
        ("sales.town.unique()", ["Ayr", "Ely"], []),
        ("np.arange(4).reshape(2, 2)", [[0, 1], [2, 3]], []),
        ("{np.int64(1): (np.float32(0.5), np.True_, np.nan)}", {"1": [0.5, True, None]}, []),
        ("[pd.NA, pd.NaT, pd.Period('2020-03'), pd.Timedelta('1min')]", [None, None, "2020-03", 60], []),
        ("pd.to_datetime(['2020-01-02 03:04']).values", ["2020-01-02 03:04:00"], []),
        ("pd.Timestamp('2020-01-02')", "2020-01-02", []),
    ],
)
@needs_libraries
def test_the_values_of_the_libraries_come_back_as_json(sandbox, returned, value, columns):
    outcome = run(sandbox, f"{SALES}return {returned}")
    assert (outcome.error, outcome.value, outcome.columns) == ("", value, columns)


@needs_libraries
def test_a_frame_has_the_names_that_the_host_gives(sandbox):
    def host(method, args, kwargs):
        assert (method, args, kwargs) == ("frame", ["q"], {"query": 1})
        return [["town", "n"], ["Ayr", 1], ["Ely", 2]]

    assert value_of(sandbox, "return data.frame('q', query=1).n.sum()", host) == 3


@needs_libraries
def test_a_heavy_call_is_confined_and_repeatable_too(sandbox, tmp_path):
    (tmp_path / "secret").write_text("x")
    private = [str(tmp_path / "secret"), __file__, pytest.__file__, str(Path(sys.prefix, "pyvenv.cfg"))]
    seen = "import os\nreturn [p for p in paths if os.path.exists(p)], dict(os.environ), os.getuid() == 0"
    assert value_of(sandbox, LIBRARIES + seen, paths=private) == [[], {}, False]
    assert "PermissionError" in run(sandbox, LIBRARIES + "import socket\nsocket.socket()").error
    assert run(sandbox, LIBRARIES + "open(np.__file__, 'a')").status == "error"
    assert run(sandbox, LIBRARIES + "return np.ones(10**8).sum()").status == "memory"
    draw = LIBRARIES + "np.drawn = getattr(np, 'drawn', 0) + np.random.rand()\nreturn np.drawn"
    assert value_of(sandbox, draw) == value_of(sandbox, draw)
