"""Workers in containers, on this machine's Docker engine or on one that the user chose for Evolve."""

import hashlib
import io
import logging
import os
import secrets
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from datetime import datetime
from typing import Any

from . import libraries
from .connection import ENVIRONMENT, PYTHON_ARGUMENTS, START_SECONDS, TRANSIENT_USERS
from .protocol import Limits, SandboxError

DEFAULT_IMAGE = "python:3.12-slim"
HOST_VARIABLE = "EVOLVE_DOCKER_HOST"
LABEL = "evolve.sandbox"
PING_SECONDS = 10
BUILD_SECONDS = 900
SUPERVISOR_MB, HEAVY_SUPERVISOR_MB = 64, 256
RUNTIME_THREADS = 16  # the container runtime needs some to start; the worker sets the exact limit
ORPHAN_SECONDS = 5 * START_SECONDS
STREAM_HEADER = struct.Struct(">BxxxL")
STDOUT = 1

log = logging.getLogger(__name__)


def connect() -> Any:
    """A client of the engine that may see the data. The SDK's stubs leave it half typed."""
    import docker
    from docker.constants import MINIMUM_DOCKER_API_VERSION

    try:
        address = _address()
        # A client that is given no version asks for one at once, through any proxy that is set.
        with _client(address, MINIMUM_DOCKER_API_VERSION) as asking:
            about = asking.version(api_version=False)
        if about.get("Os") != "linux":
            raise SandboxError("The Docker engine does not run Linux containers: switch it to them.")
        return _client(address, about.get("ApiVersion", ""))
    except (OSError, ValueError, docker.errors.DockerException) as error:
        if "PermissionError" in str(error):
            raise SandboxError("This user may not use the Docker engine: join its socket's group.") from error
        raise SandboxError(f"No Docker engine answers: start one, or set {HOST_VARIABLE}.") from error


def _address() -> dict[str, Any]:
    """Docker's own settings may have been made for other work, so they can only name a socket file.

    A port on loopback does not count as this machine, because it may be a tunnel.
    """
    import docker
    from docker.utils import kwargs_from_env

    if chosen := os.environ.get(HOST_VARIABLE):
        return dict(kwargs_from_env({**os.environ, "DOCKER_HOST": chosen}))
    named = os.environ.get("DOCKER_HOST")
    found = named or docker.ContextAPI.kwargs_from_context().get("base_url")
    if found and not found.startswith(("unix://", "http+unix://")):
        raise SandboxError(
            f"{'DOCKER_HOST' if named else 'The Docker context'} names an engine that may be on another "
            f"machine. To send it the rows that tools read, set {HOST_VARIABLE} to its address."
        )
    return {"base_url": found}


def _client(address: dict[str, Any], version: str) -> Any:
    import docker

    client = docker.APIClient(**address, version=version, timeout=PING_SECONDS)
    client.trust_env = False  # A proxy would see the rows too.
    return client


class Engine:
    """Errors of the SDK and of its HTTP library are all `OSError` or `DockerException`."""

    def __init__(self, limits: Limits) -> None:
        import docker

        self.failures = (OSError, docker.errors.DockerException)
        self._image = os.environ.get("EVOLVE_SANDBOX_IMAGE") or DEFAULT_IMAGE
        # An image that the user chose is used as it is.
        self._heavy_image = os.environ.get("EVOLVE_SANDBOX_IMAGE")
        self._building = threading.Lock()
        self._limits = limits
        self.api = connect()
        self.api.timeout = int(START_SECONDS)
        try:
            self.sweep()
            self._fetch_image()
        except self.failures as error:
            raise SandboxError(
                f"Docker cannot provide the image {self._image} ({_cause(error)}): "
                "pull it, or set EVOLVE_SANDBOX_IMAGE to one that has python3."
            ) from error

    def launch(self, heavy: bool = False) -> "ContainerProcess":
        try:
            return ContainerProcess(self, self._create(heavy))
        except self.failures as error:
            raise SandboxError(f"Docker could not start a worker: {_cause(error)}.") from error

    def sweep(self, older_than: float = ORPHAN_SECONDS) -> None:
        """Remove containers whose owner died before starting them. A running one ends with its owner."""
        filters: dict[str, Any] = {"label": LABEL, "status": ["created", "exited", "dead"]}
        if containers := self.api.containers(all=True, filters=filters):
            now = datetime.fromisoformat(self.api.info()["SystemTime"]).timestamp()  # the engine's clock
            for container in containers:
                # A young one may belong to another program that is about to start it.
                if container["State"] != "created" or now - container["Created"] >= older_than:
                    self.remove(container["Id"])

    def remove(self, container: str) -> None:
        import docker

        with suppress(*self.failures):
            try:
                self.api.remove_container(container, force=True, v=True)
            except docker.errors.APIError as error:
                if error.status_code == 409:  # the engine is already removing it
                    self.api.wait(container, timeout=PING_SECONDS, condition="removed")

    def _fetch_image(self) -> None:
        import docker

        try:
            self.api.inspect_image(self._image)
        except docker.errors.ImageNotFound:
            self.api.pull(self._image)
            self.api.inspect_image(self._image)  # a failed pull does not always raise

    def _with_libraries(self) -> str:
        """The image of heavy workers. The engine builds it once, from a recipe that holds no data."""
        recipe = (
            f"FROM python:3.{sys.version_info.minor}-slim\n"
            f"RUN pip install --no-cache-dir --only-binary :all: {' '.join(libraries.requirements())}\n"
        ).encode()
        tag = f"evolve-sandbox:{hashlib.sha256(recipe).hexdigest()[:12]}"
        with self._building:
            if not self._heavy_image:
                self._heavy_image = tag if self.api.images(tag) or self._build(recipe, tag) else self._image
            return self._heavy_image

    def _build(self, recipe: bytes, tag: str) -> bool:
        log.warning("Building the Docker image %s, with pandas, NumPy and SciPy, once.", tag)
        try:
            steps = self.api.build(
                fileobj=io.BytesIO(recipe), tag=tag, rm=True, forcerm=True, decode=True, timeout=BUILD_SECONDS
            )
            faults = [step["error"] for step in steps if "error" in step]
        except self.failures as error:
            faults = [_cause(error)]
        if faults:
            advice = "set EVOLVE_SANDBOX_IMAGE to an image that has them"
            log.warning("Tools cannot import them, as the build failed (%s): %s.", faults[0], advice)
        return not faults

    def _create(self, heavy: bool = False) -> str:
        limits = self._limits.heavy() if heavy else self._limits
        memory = (limits.memory_mb + (HEAVY_SUPERVISOR_MB if heavy else SUPERVISOR_MB)) << 20
        user = secrets.choice(TRANSIENT_USERS)
        # Docker copies the mode of the image's /tmp over any that is asked for. Podman refuses an owner.
        is_podman = "Podman" in str(self.api.version().get("Components"))
        writable = "mode=1777" if is_podman else f"uid={user},gid={user}"
        confinement = self.api.create_host_config(
            auto_remove=True,
            cap_drop=["ALL"],
            ipc_mode="none",
            log_config={"type": "none"},  # or the engine would write every result to its disk
            mem_limit=memory,
            memswap_limit=memory,
            network_mode="none",
            pids_limit=limits.processes + RUNTIME_THREADS,
            read_only=True,
            security_opt=["no-new-privileges"],
            tmpfs={"/tmp": f"size={limits.memory_mb}m,{writable}"},
        )
        confinement["Init"] = False  # the worker must be process 1, whatever the engine's default
        container = self.api.create_container(
            self._with_libraries() if heavy else self._image,
            entrypoint=["python3"],
            command=list(PYTHON_ARGUMENTS),
            environment=ENVIRONMENT,
            healthcheck={"test": ["NONE"]},
            host_config=confinement,
            hostname="sandbox",
            labels=[LABEL],
            network_disabled=True,
            stdin_open=True,  # without `detach`, this also closes stdin when we go
            use_config_proxy=False,
            user=f"{user}:{user}",
            working_dir="/tmp",
        )
        return str(container["Id"])


class ContainerProcess:
    user: int | None = None

    def __init__(self, engine: Engine, container: str) -> None:
        self._engine, self._container = engine, container
        self.packages: list[str] = []
        self._stopping = threading.Lock()
        self._stopped = False
        self._received = bytearray()
        self._errors = b""
        try:
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            self._stream: Any = engine.api.attach_socket(container, streams)
            self._socket = getattr(self._stream, "_sock", self._stream)
            engine.api.start(container)
        except BaseException:
            engine.remove(container)
            raise

    def write(self, data: bytes, seconds: float) -> None:
        self._socket.settimeout(seconds)
        self._socket.sendall(data)

    def read(self, seconds: float) -> bytes:
        deadline = time.monotonic() + seconds
        while True:
            if len(self._received) >= STREAM_HEADER.size:
                stream, size = STREAM_HEADER.unpack_from(self._received)
                if len(self._received) >= (end := STREAM_HEADER.size + size):
                    data = bytes(self._received[STREAM_HEADER.size : end])
                    del self._received[:end]
                    if stream == STDOUT and data:
                        return data
                    self._errors = (self._errors + data)[-2_000:]
                    continue
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._socket.settimeout(left)
            if not (data := self._socket.recv(1 << 17)):
                return b""
            self._received += data

    def explain_exit(self) -> str:
        lines = self._errors.decode(errors="replace").strip().splitlines()
        return f"The Docker worker ended: {lines[-1] if lines else 'it was killed, or the engine stopped'}."

    def stop(self) -> None:
        with self._stopping:
            if self._stopped:
                return
            self._stopped = True
            with suppress(OSError):
                self._socket.shutdown(socket.SHUT_RDWR)
            self._engine.remove(self._container)
            # The SDK's response must close before the stream under it does.
            for layer in (getattr(self._stream, "_response", self._stream), self._stream, self._socket):
                with suppress(OSError):
                    layer.close()


def _cause(error: BaseException) -> str:
    return " ".join(str(getattr(error, "explanation", None) or error).split())[:300]
