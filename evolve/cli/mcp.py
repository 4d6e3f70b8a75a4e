import evolve
from evolve.cli import options


def mcp(
    model: options.Models = None, config: options.Config = None, store: options.Store = options.DEFAULT_STORE
) -> None:
    """Serve the tool store to an MCP client, on standard input and output."""
    from evolve.server.mcp import server_for

    with evolve.open(store) as workspace:
        workspace.status()  # A missing store stops the command, and not each request.
        server_for(workspace, model, config).run()
