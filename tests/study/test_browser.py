"""The report in headless Chromium."""

import re
import shutil

import numpy as np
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
    cut = "[...document.querySelectorAll('td')].some(cell => cell.getBoundingClientRect().right > innerWidth)"
    assert width > 400 or not tab.evaluate(cut)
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
        advised = row["rule"] == printed["summary"][0]["rule"]
        assert shows(row) == (by_hand and not advised)
        if by_hand and advised:
            added = printed["summary"][0]["n_per_arm"] - row["n_per_arm"]
            assert f"chosen it is {f'{added:+,}' if added else 'nil'}:" in tab.text("correction")
        assert f"interval is {row['n_low']:,} to" in tab.text("statement")
    costs = [row["cost"] for row in printed["enrichment"]]
    assert re.findall(r"\t([\d,]+)$", tab.text("cost-rows"), re.MULTILINE) == [f"{c:,.0f}" for c in costs]
    least = min(row["cost"] for row in printed["enrichment"] if not row["few_changed"])
    assert re.findall(r"cheapest\t.*\t([\d,]+)", tab.text("cost-rows")) == [f"{least:,.0f}"]
    assert tab.complaints == []


@pytest.mark.parametrize(
    ("price", "message"), [("", "Enter a price"), ("-5", "negative"), ("20k", "digits"), ("1,200", "digits")]
)
def test_a_bad_price_gives_a_message_and_no_total(tab, finished, price, message):
    tab.open(finished.out / "report.html")
    tab.enter("cost-participant", "30000")
    tab.enter("cost-screen", "100")
    assert "cheapest" in tab.text("answer") and tab.text("cost-screen-problem") == ""
    tab.enter("cost-screen", price)
    assert message in tab.text("cost-screen-problem") and tab.text("cost-participant-problem") == ""
    assert (tab.text("cost"), tab.text("cost-everyone")) == ("–", "–")
    assert not re.search("cheapest|a screen", tab.text("answer"))


def test_choices_outlast_another_marker_and_going_back(tab, finished):
    tab.open(finished.out / "report.html")
    tab.evaluate("document.getElementById('cutoff').selectedIndex = 3")
    tab.evaluate("document.getElementById('cutoff').dispatchEvent(new Event('input', {bubbles: true}))")
    choices = {"slowing": "40%", "cost-screen": "5", "cost-participant": "70", "marker": "mkl"}
    for id, text in (choices | {"outcome": "mmse"}).items():
        tab.enter(id, text)
    before = tab.text("answer")
    tab.open(finished.out / "onset/report.html")
    tab.back()
    assert tab.evaluate("document.getElementById('cutoff').selectedIndex") == 3
    assert tab.text("answer") == before and "on mmse of 24 months with 80% power to detect 40%" in before


@pytest.mark.parametrize(
    "options",
    [
        "--outcome cdrsb --marker noise",
        "--outcome cdrsb --marker mmse --dropout 0.1 --cost-screen 9000 --cost-participant 10",
        "--outcome cdrsb --rule mmse<=27 --design ancova --allocation 2",
        "--outcome cdrsb --marker mmse --design slope",
        "--outcome cdrsb --marker mmse --design mmrm",
        "--outcome converted --marker mmse --design conversion --where diagnosis=MCI",
        "--outcome converted --marker mmse --design survival --where diagnosis=MCI",
    ],
)
def test_the_whole_page_follows_the_controls(tab, cli, data, tmp_path, options):
    """Set to another trial, it must read as the page of a run for that trial does."""
    visits, table = pd.read_csv(data / "visits.csv"), tmp_path / "visits.csv"
    visits.assign(noise=np.random.default_rng(0).random(len(visits))).to_csv(table, index=False)
    options += " --time months --time-unit months --horizon 24 --resamples 200 --overwrite"

    def run(*trial):
        ran = cli("enrich", table, table, "--out", tmp_path / "out", *options.split(), *trial)
        assert ran.status == 0, ran.err
        tab.open(tmp_path / "out/report.html", 390)

    def shown():
        charts = tab.evaluate("[...document.querySelectorAll('.chart')].map(chart => chart.innerHTML)")
        return tab.text("answer"), tab.text("enrichment").split("For the protocol")[0], charts

    run()
    before = shown()
    tab.enter("slowing", "40%")
    tab.enter("power", "90%")
    after = shown()
    assert all(old != new for old, new in zip(before, after, strict=True))
    assert not re.search("(80% power to|detect 25%|Estimand)", tab.evaluate("document.body.innerText"))
    assert tab.evaluate("document.documentElement.scrollWidth") <= 390 and tab.complaints == []
    run("--slowing", "0.4", "--power", "0.9")
    assert shown() == after and "Estimand" in tab.text("enrichment")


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
