"""Every failure as one shape of JSON, which OpenAI's clients read too."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from pydantic import BaseModel
from sqlalchemy.exc import DBAPIError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from evolve.errors import EvolveError, InputError
from sandbox import SandboxError
from toolstore import StoreError


class Fault(BaseModel):
    message: str


class Failure(BaseModel):
    error: Fault


class RefusedError(EvolveError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@contextmanager
def as_missing() -> Iterator[None]:
    """For looking up what a path names."""
    try:
        yield
    except InputError as error:
        raise RefusedError(404, str(error)) from None


def failure(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    body = Failure(error=Fault(message=message.encode(errors="replace").decode()))
    return Response(body.model_dump_json(), status, headers, "application/json")


def handle_errors(app: FastAPI) -> None:
    known = (EvolveError, SandboxError, StoreError, DBAPIError, ClientDisconnect)
    for kind in (*known, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _reply)


async def _reply(request: Request, error: Exception) -> Response:
    match error:
        case RefusedError():
            return failure(error.status, str(error))
        case InputError():
            return failure(400, str(error))
        case ClientDisconnect():
            return failure(400, "The request ended early.")
        case HTTPException():
            return failure(error.status_code, error.detail, error.headers)
        case RequestValidationError():
            fault = error.errors()[0]
            return failure(422, f"{'.'.join(map(str, fault['loc'][1:] or fault['loc']))}: {fault['msg']}.")
    message = f"The store failed: {error.orig}" if isinstance(error, DBAPIError) else str(error)
    # A failure may quote the data.
    return failure(503, "The server failed." if request.state.trigger_only else message)
