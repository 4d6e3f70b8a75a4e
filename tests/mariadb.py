"""Real MariaDB and MySQL servers."""

import os
import secrets
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pymysql
import pytest

from tests.postgres import free_port


@contextmanager
def running_mariadb():
    """A new server on loopback, as the settings of a user who may do anything."""
    server = shutil.which("mariadbd", path=os.environ["PATH"] + ":/usr/sbin")
    if not server:
        pytest.fail("MariaDB's server is needed: install it, as with `apt-get install mariadb-server`.")
    with _running(server, ["mariadb-install-db"]) as login:
        yield login


@contextmanager
def running_mysql():
    """As `running_mariadb`. Debian has no MySQL, so `EVOLVE_TEST_MYSQLD` names its server's program."""
    if not (server := os.environ.get("EVOLVE_TEST_MYSQLD")):
        pytest.skip("Set EVOLVE_TEST_MYSQLD to the mysqld of MySQL, as of conda-forge's mysql-server.")
    quiet = ["--mysqlx=off", "--skip-log-bin", "--performance-schema=off"]
    with _running(server, [server, "--initialize-insecure"], quiet) as login:
        yield login


@contextmanager
def _running(server, install, own_options=()):
    login = {"host": "127.0.0.1", "port": free_port(), "user": "owner", "password": secrets.token_hex(12)}
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="evolve-mariadb-") as folder:
        if user:
            shutil.chown(folder, user)
        account = "owner@'127.0.0.1'"
        Path(folder, "start.sql").write_text(
            f"CREATE USER {account} IDENTIFIED BY '{login['password']}';\n"
            f"GRANT ALL ON *.* TO {account} WITH GRANT OPTION;\n"
        )
        log = "--innodb-redo-log-capacity=8M" if own_options else "--innodb-log-file-size=8M"
        common = ["--no-defaults", f"--datadir={folder}/data", log, "--innodb-flush-log-at-trx-commit=0"]
        command = [install[0], *common, *install[1:]]
        subprocess.run(command, cwd=folder, user=user, capture_output=True, check=True)
        options = [
            f"--port={login['port']}",
            "--bind-address=127.0.0.1",
            "--skip-name-resolve",
            f"--socket={folder}/socket",
            f"--init-file={folder}/start.sql",
            f"--log-error={folder}/log",
            "--default-time-zone=+09:00",
            *own_options,
        ]
        process = subprocess.Popen([server, *common, *options], user=user, stderr=subprocess.DEVNULL)
        try:
            while not _answers(login):
                assert process.poll() is None, Path(folder, "log").read_text()
                time.sleep(0.1)
            yield login
        finally:
            process.kill()
            process.wait()


def _answers(login):
    try:
        pymysql.connect(**login).close()
    except pymysql.OperationalError:
        return False
    return True
