"""Runs every `sh` and `python` block of the manual, page by page, beside a small simulated study."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from distmarker.settings.simulate import SimulateSettings
from distmarker.workflows.simulate import simulate

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"(?ms)^```(sh|python)\n(.*?)^```", page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    simulate(tmp_path / "study", SimulateSettings(subjects=150, voxels=1000))
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    scripts = []
    for language, code in blocks(page):
        if "DISTMARKER_DATA" in code and not os.environ.get("DISTMARKER_DATA"):
            continue
        if language == "python" and scripts and scripts[-1][0] == sys.executable:
            scripts[-1][-1] += code
        else:
            scripts.append([sys.executable, "-c", code] if language == "python" else ["bash", "-ec", code])
    for script in scripts:
        ran = subprocess.run(script, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, f"{script[-1]}\n{ran.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
