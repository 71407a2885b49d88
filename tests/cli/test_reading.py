import pytest
import typer

from tellapart.cli.reading import as_arguments, with_read_options
from tellapart.formats import ReadOptions


@pytest.mark.parametrize(
    "options",
    [
        ReadOptions(),
        ReadOptions(by_folder=True, transpose=False, encoding="gbk"),
        ReadOptions(pattern=["{label}/*"], exclude=["masks", "old *"], transpose=True),
    ],
)
def test_options_that_are_printed_in_a_command_parse_back_to_themselves(options):
    app, parsed = typer.Typer(), []

    @app.command()
    @with_read_options
    def command(*, options):
        parsed.append(options)

    app(as_arguments(options), standalone_mode=False)
    assert parsed == [options]
