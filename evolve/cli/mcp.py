import evolve
from evolve.cli import options


def mcp(
    model: options.Models = None,
    today: options.Today = None,
    private: options.Private = False,
    config: options.Config = None,
    store: options.Store = options.DEFAULT_STORE,
) -> None:
    """Serve the tool store to an MCP client, on standard input and output."""
    from evolve.clock import checked
    from evolve.server.mcp import server_for
    from evolve.settings import load_settings

    with evolve.open(store, private=private) as workspace:
        workspace.status()  # A missing store stops the command, and not each request.
        for record in workspace.resources.records() if private else []:  # So does a model that is refused.
            workspace.resources.models(model or [], load_settings(config, record.settings))
        server_for(workspace, model, config, checked(today)).run()
