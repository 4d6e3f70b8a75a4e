"""A real server on loopback, in a thread, so that it shares the embedder that other tests have loaded."""

import socket
import threading
import time

import httpx2

from evolve.server.listening import server_for
from evolve.server.service import Service

TOKEN, TRIGGER = "made-up-token-for-tests", "made-up-trigger-for-tests"
MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 300
"""Seconds. Nothing is timed: this only ends a test that would hang."""


class Running:
    def __init__(self, policy):
        self.policy, self.port = policy, 0

    def __enter__(self):
        self._listener = socket.create_server(("127.0.0.1", self.port))
        self.port = self._listener.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.link = f"{self.url}/#token={self.policy.owners_token}"
        self.service = Service(self.policy)
        self._server = server_for(self.service)
        self._thread = threading.Thread(target=self._server.run, args=([self._listener],))
        self._thread.start()
        self.http = self.client(self.policy.owners_token)
        return self

    def __exit__(self, *_):
        self.http.close()
        self._server.should_exit = True
        self._thread.join()
        self.service.close()
        self._listener.close()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def client(self, token=""):
        headers = {"authorization": f"Bearer {token}"} if token else {}
        return httpx2.Client(base_url=self.url, headers=headers, timeout=PATIENCE)

    def get(self, path, **query):
        return self.http.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.http.post(path, json=body).raise_for_status().json()

    def campaign(self, key):
        return next(each for each in self.get("/api/campaigns") if each["id"] == key)


def until(check):
    deadline = time.monotonic() + PATIENCE
    while not (value := check()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def refused(response, status, words=""):
    assert response.status_code == status, response.text
    assert words in response.json()["error"]["message"]


class Gate:
    """Holds a scripted model's replies, so that a test decides how far a campaign gets."""

    def __init__(self, script):
        self._script, self._changed, self._left = script, threading.Condition(), float("inf")
        self.held, self.seen = 0, []

    def allow(self, replies=float("inf")):
        with self._changed:
            self._left = replies
            self._changed.notify_all()

    @property
    def is_holding(self):
        return self.held and not self._left

    def __call__(self, messages):
        with self._changed:
            self.held += 1
            self.seen.append(messages)
            self._changed.wait_for(lambda: self._left, PATIENCE)
            self.held -= 1
            self._left -= 1
        return self._script(messages)
