"""Runs the Python blocks of the READMEs and the manual: those of a page in order, as one program."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def program(page):
    """The page with its prose left blank, so that a traceback gives the page's line numbers."""
    text, code = page.read_text(encoding="utf-8"), ""
    for block in BLOCK.finditer(text):
        code += "\n" * (text.count("\n", 0, block.start(1)) - code.count("\n")) + block[1]
    return code


# The page on shared limits needs a Redis server, and runs with those tests.
READMES = {ROOT / "README.md", ROOT / "python/README.md"}
OTHERS = {*READMES, *ROOT.glob("docs/*.md")} - {ROOT / "docs/shared-limits.md"}
PAGES = sorted({ROOT / "docs/python.md", *filter(program, OTHERS)})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_the_code_on_a_page_runs(page, tmp_path):
    code = program(page)
    assert code
    (tmp_path / "settings.py").touch()
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": "settings"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, env=environment)
