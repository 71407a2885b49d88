from tellapart.cli.arguments import ModelName
from tellapart.cli.listening import AllowedHosts, Browser, Host, Port, Token, host_page


def serve(
    model: ModelName = "digits",
    port: Port = None,
    host: Host = "127.0.0.1",
    token: Token = None,
    names: AllowedHosts = None,
    browser: Browser = True,
) -> None:
    """Try a model in the browser, and answer for it over HTTP."""
    from tellapart.web.access import Access
    from tellapart.web.memory import release_freed_memory
    from tellapart.web.server import listen
    from tellapart.web.serving import create_app
    from tellapart.workflows.model import load

    release_freed_memory()
    access = Access.choose(host, token, names or ())
    app = create_app(load(model))
    host_page(app, access, listen(access, port), browser)
