import os
import subprocess
import sys

import pytest


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_terminal_that_is_not_utf8_gets_plain_letters(encoding):
    script = "from distmarker.cli import main; main.run = lambda _: print('τ ≥ 2, 李') or 0; main.main()"
    ran = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script],
        env=os.environ | {"PYTHONIOENCODING": encoding},
        capture_output=True,
    )
    assert (ran.returncode, ran.stdout.strip()) == (0, rb"tau >= 2, \u674e")
