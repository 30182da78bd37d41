"""The tutorial's commands make, break and mend a file as it says."""

import os
import re
import subprocess
import sys
from pathlib import Path

TUTORIAL = Path(__file__).parents[1] / "docs" / "tutorial.md"


def test_the_tutorials_file_passes_breaks_and_is_put_right(tmp_path):
    env = os.environ | {"HOME": str(tmp_path), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    _, make, _, _, cut_short, finish = re.findall(r"(?s)```console\n(.*?)```", TUTORIAL.read_text())

    def printed(commands):
        return subprocess.run(["bash", "-ec", commands], env=env, capture_output=True, text=True, check=False).stdout

    check = "healthcheck check 'inbox/*.csv'"
    assert "Passed: 8 files, 2,000 rows" in printed(make)
    assert "Line 252" in printed(cut_short + check)
    assert "Passed: 8 files, 2,001 rows" in printed(f"cd ~/tutorial\n{finish}{check}")
