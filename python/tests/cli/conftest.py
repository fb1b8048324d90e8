import json
from types import SimpleNamespace

import pytest

from tickgate._cli import main


@pytest.fixture
def run(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
        out, err = capsys.readouterr()
        items = json.loads(out) if "--json" in arguments and status == 0 else None
        return SimpleNamespace(status=status, out=out, err=err, items=items)

    return run


@pytest.fixture
def replay(run, tmp_path):
    """Replays a file with the given content."""

    def replay(content, *arguments):
        path = tmp_path / "input"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return run("replay", path, *arguments)

    return replay
