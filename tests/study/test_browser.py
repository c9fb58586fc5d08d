"""The report in headless Chromium."""

import shutil

import pandas as pd
import pytest

from tests.study.browser import open_tab

ODD = "</script><script>window.hit=1</script><img src=x onerror=window.hit=1>$\\frac{{{{7}}"


@pytest.fixture(scope="module")
def tab(tmp_path_factory):
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with open_tab(program, tmp_path_factory.mktemp("profile")) as tab:
        yield tab


@pytest.mark.parametrize(
    ("folder", "width"), [("", 1280), ("", 360), ("validation", 360), ("enrichment", 360), ("onset", 360)]
)
def test_a_page_loads_alone_and_fits_the_screen(tab, finished, folder, width):
    page = finished.out / folder / "report.html"
    tab.open(page, width)
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert tab.evaluate("document.documentElement.scrollWidth") <= width
    assert tab.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert (tab.complaints, tab.requests) == ([], [page.as_uri()])


@pytest.mark.parametrize(
    ("marker", "outcome", "slowing", "power"), [("rda", "cdrsb", 25, 80), ("mkl", "mmse", 40, 85)]
)
def test_the_controls_give_the_command_lines_numbers(
    tab, finished, data, cli, tmp_path, marker, outcome, slowing, power
):
    options = (
        f"--outcome {outcome} --time months --time-unit months --horizon 24 --where diagnosis=MCI --seed 3 "
        f"--resamples 200 --slowing {slowing / 100} --power {power / 100} --json "
        "--cost-screen 1200.5 --cost-participant 30000"
    )
    scores = finished.out / f"{marker}-scores.csv"
    printed = cli("enrich", scores, data / "visits.csv", "--out", tmp_path / "out", *options.split()).json
    tab.open(finished.out / "report.html")
    choices = {"marker": marker, "outcome": outcome, "slowing": f"{slowing}%", "power": f"{power}%"}
    for id, text in (choices | {"cost-screen": "1200.5", "cost-participant": "30000"}).items():
        tab.enter(id, text)

    def shows(row, suffix=""):
        names = {"arm": "n_per_arm", "total": "n_total", "screened": "screened", "cost": "cost"}
        assert [tab.text(id + suffix) for id in names] == [f"{row[name]:,.0f}" for name in names.values()]
        return tab.evaluate("document.getElementById('uncorrected').checkVisibility()")

    assert not shows(printed["summary"][0]) and not shows(printed["enrichment"][0], "-everyone")
    assert tab.text("statement") == printed["summary"][0]["statement"].replace("score", marker)
    for row in printed["enrichment"]:
        by_hand = row["keep"] < 1
        tab.enter("cutoff", f"{marker} at or below {row['cutoff']:.6g} " if by_hand else "Everyone")
        assert shows(row) == by_hand
        assert f"interval is {row['n_low']:,} to" in tab.text("statement")
    tab.enter("cost-screen", "-5")
    assert tab.text("cost") == "–" and tab.complaints == []


def test_markup_in_names_stays_text(tab, fresh, data, tmp_path):
    subjects, visits, regions = (
        pd.read_csv(data / f"{name}.csv") for name in ("subjects", "visits", "regions")
    )
    subjects = subjects.assign(t1=f"{data}/" + subjects.t1, site=ODD + subjects.site)
    subjects.replace({"AD": ODD, "MCI": f"{ODD} mild"}).to_csv(tmp_path / "s.csv", index=False)
    visits.rename(columns={"cdrsb": ODD, "mmse": f"{ODD}2"}).to_csv(tmp_path / "v.csv", index=False)
    regions.rename(columns={"years_to_onset": ODD, "amygdala": f"{ODD}3"}).to_csv(
        tmp_path / "r.csv", index=False
    )
    fresh.without_rda().rerun(
        ingest={"table": "s.csv"},
        marker={"case": ODD},
        validate={"method": ["mkl", "demographics"]},
        train={"method": "mkl"},
        enrich={"visits": "v.csv", "outcome": ODD, "marker": [f"{ODD}2", "mkl"], "worse": []},
        onset={"table": "r.csv", "target": ODD},
        report={"title": ODD},
    )
    tab.open(fresh.out / "report.html", 360)
    assert tab.evaluate("[window.hit ?? 0, document.scripts.length]") == [0, 2]
    assert tab.evaluate("document.title").startswith(ODD)
    for id in ("outcome", "marker", "statement", "validation", "enrichment", "onset", "methods"):
        assert ODD in tab.text(id)
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert (tab.complaints, len(tab.requests)) == ([], 1)
