"""Runs the Python blocks of the manual's page, as one program."""

import os
import re
import subprocess
import sys
from pathlib import Path

PAGE = Path(__file__).parents[3] / "docs/shared-limits.md"


def test_the_page_runs(server, tmp_path):
    code = "".join(re.findall(r"^```python\n(.*?)^```$", PAGE.read_text(encoding="utf-8"), re.M | re.S))
    environment = {**os.environ, "REDIS_URL": f"redis://127.0.0.1:{server.port}"}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment, text=True)
    assert output == "served\nTrue 97 False\nsent\n"
