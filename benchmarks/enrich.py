"""`enrich`'s resampling beside a plain pandas loop, and the whole MMRM command beside R's `mmrm`.

R is timed if `Rscript` is on the path, and then needs the `mmrm` package.
"""

import shutil
import subprocess

import numpy as np
import pandas as pd

from benchmarks.harness import DISTMARKER, Command, Row, main, race
from benchmarks.studies import root
from distmarker.settings.analysis import Analysis
from distmarker.settings.trials import Sizing
from distmarker.workflows.enrich import measure_effects, size_tables

OUTCOMES = [f"outcome{number}" for number in range(8)]
SCALE = 2 * (1.959964 + 0.841621) ** 2 / 0.25**2
TEN_FITS = """
visits <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
visits$base <- ave(visits$y, visits$subject, FUN = function(y) y[1])
visits <- transform(subset(visits, months > 0), visit = factor(months), change = y - base)
fit <- function() mmrm::mmrm(change ~ 0 + visit + visit:base + us(visit | subject), visits)
invisible(fit())
cat(system.time(for (i in 1:10) fit())[["elapsed"]])
"""


def study(subjects):
    random = np.random.default_rng(0)
    score, start = random.random(subjects), random.normal(size=(subjects, len(OUTCOMES)))
    end = start + (1.2 - score)[:, None] + random.normal(size=start.shape)
    visits = pd.DataFrame(np.vstack([start, end]).round(4), columns=OUTCOMES)
    visits.insert(0, "subject", np.tile(np.arange(subjects), 2))
    visits["months"] = np.repeat([0, 24], subjects)
    return pd.DataFrame({"subject": np.arange(subjects), "score": score}), visits


def ours(scores, visits, resamples):
    """All of the job but its files: the join, BCa intervals, the corrected headline and the checks."""
    analysis = Analysis(outcome=OUTCOMES, time="months", time_unit="months", horizon=24, resamples=resamples)
    row = size_tables(measure_effects(scores, visits, analysis), Sizing()).enrichment.iloc[5]
    return f"{row.n_per_arm:.0f} ({row.n_low:.0f} to {row.n_high:.0f})"


def pandas_loop(scores, visits, resamples):
    """Percentile intervals only, with all outcomes in each call."""
    by_time = visits.set_index(["months", "subject"])
    table = (by_time.loc[24] - by_time.loc[0]).join(scores.set_index("subject"))
    cutoffs = table["score"].quantile(np.arange(10, 0, -1) / 10, interpolation="lower")
    random = np.random.default_rng(0)

    def sizes(sample):
        score, changes = sample["score"], sample[OUTCOMES]
        kept = (changes[score <= cutoff] for cutoff in cutoffs)
        return [SCALE * group.var().to_numpy() / group.mean().to_numpy() ** 2 for group in kept]

    draws = [sizes(table.sample(frac=1, replace=True, random_state=random)) for _ in range(resamples)]
    low, high = np.ceil(np.quantile(draws, [0.025, 0.975], axis=0)[:, 5, 0])
    return f"{np.ceil(sizes(table)[5][0]):.0f} ({low:.0f} to {high:.0f})"


def repeated_measures(subjects):
    """A table of baseline and six visits, with a tenth of them missed and a quarter of the subjects lost."""
    random, months = np.random.default_rng(0), np.arange(0, 37, 6)
    score = random.random(subjects)
    slopes = 3 * (1 - score) + random.normal(0, 1.5, subjects)
    values = (
        random.normal(20, 4, (subjects, 1))
        + np.outer(slopes, months / 12)
        + random.normal(0, 1.5, (subjects, 7))
    )
    attended = (months < random.exponential(120, (subjects, 1))) & (random.random(values.shape) > 0.1)
    who, visit = np.nonzero(attended | (months == 0))
    table = {
        "subject": [f"s{n}" for n in who],
        "months": months[visit],
        "y": values[who, visit],
        "score": score[who],
    }
    path = root() / f"repeated-{subjects}.csv"
    pd.DataFrame(table).to_csv(path, index=False)
    return path


def mmrm_rows(subjects, resamples, repeats):
    """The whole process, with its report, against ten fits alone: R's start and first fit are not timed."""
    table, out = repeated_measures(subjects), root() / "mmrm"
    options = (
        f"--outcome y --worse y=up --time months --time-unit months --horizon 36 --resamples {resamples}"
    )
    command = [*DISTMARKER, "enrich", table, table, "--design", "mmrm", *options.split(), "--out", out]
    work = f"MMRM: {subjects:,} subjects, six visits"
    rows = race(
        work,
        {f"distmarker, the whole command ({resamples:,} resamples × 10 cut-offs)": Command(command, (out,))},
        repeats,
    )
    if shutil.which("Rscript"):
        fits = (
            subprocess.check_output(["Rscript", "-e", TEN_FITS.strip().replace("\n", "; "), table])
            for _ in range(repeats)
        )
        rows.append(Row(work, "R's mmrm, ten fits", [float(seconds) for seconds in fits]))
    return rows


def run(quick):
    subjects, resamples, repeats = (100, 200, 1) if quick else (1000, 2000, 3)
    small, large = study(subjects), study(10 * subjects)
    contenders = {
        "distmarker": lambda: ours(*small, resamples),
        "pandas loop": lambda: pandas_loop(*small, resamples),
        "distmarker, ten times the subjects": lambda: ours(*large, resamples),
    }
    return race(
        f"{resamples:,} resamples × 10 cut-offs × 8 outcomes × {subjects:,} subjects", contenders, repeats
    ) + mmrm_rows(subjects, resamples, repeats)


if __name__ == "__main__":
    main(run)
