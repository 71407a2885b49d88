"""Pages that are filled in as they are sent."""

import html
from pathlib import Path
from string import Template

from starlette.responses import HTMLResponse

TEMPLATES = Path(__file__).parent / "templates"


def filled_page(name: str, status: int = 200, **texts: str) -> HTMLResponse:
    """The template `name`, with each of `texts` in place of its `$key`. It may hold a secret."""
    template = Template((TEMPLATES / name).read_text("utf-8"))
    page = template.substitute({key: html.escape(text) for key, text in texts.items()})
    return HTMLResponse(page, status, {"Cache-Control": "no-store"})
