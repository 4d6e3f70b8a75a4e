"""A real PostgreSQL server. Import `postgres_url` where it is needed, or load this as a plugin."""

import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from sqlalchemy.engine import make_url


def _programs():
    installed = sorted(
        Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3])
    )
    initdb = installed[-1] if installed else shutil.which("initdb")
    if not initdb:
        pytest.fail("PostgreSQL's server is needed: install it, as with `apt-get install postgresql`.")
    return Path(initdb).resolve().parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def running_postgres():
    """A new server on loopback, as its superuser's URL with a password."""
    programs, port, password = _programs(), free_port(), secrets.token_hex(12)
    # The server refuses to run as root, and no other user may enter pytest's own folders.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="evolve-postgres-") as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            done = subprocess.run(command, cwd=folder, user=user, capture_output=True, text=True)
            log = Path(folder, "log")
            assert done.returncode == 0, done.stderr + (log.read_text() if log.exists() else "")

        run(
            "initdb",
            "-U",
            "postgres",
            "--pwfile=password",
            "-A",
            "scram-sha-256",
            "-N",
            "-E",
            "UTF8",
            "--no-locale",
        )
        options = f"-p {port} -h 127.0.0.1 -k '' -c fsync=off -c shared_buffers=32MB -c timezone=Asia/Tokyo"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            yield f"postgresql+psycopg://postgres:{password}@127.0.0.1:{port}/postgres"
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@contextmanager
def running_pgbouncer(url, connections=1):
    """PgBouncer in transaction mode before a database, as the URL that goes through it."""
    program = shutil.which("pgbouncer", path=os.environ["PATH"] + ":/usr/sbin")
    if not program:
        pytest.fail("PgBouncer is needed: install it, as with `apt-get install pgbouncer`.")
    server, port = make_url(url), free_port()
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="evolve-pgbouncer-") as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "users").write_text(f'"{server.username}" "{server.password}"\n')
        Path(folder, "pool.ini").write_text(
            f"[databases]\n* = host={server.host} port={server.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = scram-sha-256\nauth_file = users\nlogfile = log\n"
            f"pool_mode = transaction\ndefault_pool_size = {connections}\n"
        )
        process = subprocess.Popen([program, "-q", "pool.ini"], cwd=folder, user=user)
        try:
            while not _listens(port):
                assert process.poll() is None, Path(folder, "log").read_text()
                time.sleep(0.05)
            yield server.set(port=port).render_as_string(hide_password=False)
        finally:
            process.kill()
            process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def postgres_url():
    with running_postgres() as url:
        yield url
