"""The HTTP API and the web app, as one application."""

from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, Depends, FastAPI
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from evolve.server.errors import Failure, handle_errors
from evolve.server.guard import Guard
from evolve.server.routes import (
    asking,
    campaigns,
    chat,
    downloads,
    notes,
    ratings,
    sources,
    tools,
    trajectories,
)
from evolve.server.service import Service

_WEB = Path(__file__).with_name("web")


def app_for(service: Service) -> FastAPI:
    app = FastAPI(
        title="Evolve",
        version=version("evolve-tools"),
        docs_url=None,  # Both of FastAPI's pages load scripts from another site.
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = service
    app.add_middleware(Guard, policy=service.policy)
    handle_errors(app)
    routes = APIRouter(
        # This only describes the token. The guard checks it, before a body is read.
        dependencies=[Depends(HTTPBearer(auto_error=False))],
        responses={
            "4XX": {"model": Failure, "description": "The request is refused"},
            503: {"model": Failure, "description": "A model, the sandbox or the store failed"},
        },
    )
    for module in (sources, notes, campaigns, asking, tools, trajectories, ratings, downloads):
        routes.include_router(module.router, prefix="/api")
    routes.include_router(chat.router, prefix="/v1")
    app.include_router(routes)
    app.mount("/app", StaticFiles(directory=_WEB))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_WEB / "index.html")

    return app
