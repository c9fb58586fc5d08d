"""Everything that is learned from one set of training rows, as jobs that hand out tasks."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from distmarker.onset.assessment.cox import cox_risks
from distmarker.onset.data import MOST_EXACT_ROWS, Data
from distmarker.onset.fit import BLOCK_ROWS
from distmarker.onset.forecast import UNBOUNDED, Forecast, learn_bounds
from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.kernels import notation
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.periods import tune_periods
from distmarker.onset.likelihoods.time_scale import TimeScale
from distmarker.onset.model import OnsetModel
from distmarker.onset.outcomes import Assessed, Learned
from distmarker.onset.preparation import Preparation, choose_features
from distmarker.onset.refits import Sparse, refit_and_explain, refit_and_predict
from distmarker.onset.sample import deal, some_subjects
from distmarker.onset.search.candidate import Bench
from distmarker.onset.search.greedy import Searcher, Tree
from distmarker.onset.tasks import Job, Task, together
from distmarker.onset.time_powers import learn_time_scale
from distmarker.onset.weights import weigh_kernels
from distmarker.settings.onset import KernelSearchSettings

PAPER_BASELINES = {"mean": notation.MEAN, "linear": "LIN", "linear + SE": "LIN + SE", "SE-ARD": "SE"}
BASELINES = PAPER_BASELINES | {"Matérn-ARD": "MAT32"}
SPARSE_BASELINES = {"mean": notation.MEAN, "linear": "LIN"}
"""Those of low rank, which are quick on any number of rows."""
BIC_ONLY, ALONE, SEARCH, NAMED = "BIC-only search", "searched kernel alone", "this search", "named kernel"
_RUNNERS_UP = 2
_MOST_KERNELS, _MOST_SPARSE_KERNELS = 4, 2


class Learner:
    """Call `choose`, and then `finish`, `assess` or both."""

    def __init__(self, name: str, data: Data, settings: KernelSearchSettings, sparse: Sparse | None) -> None:
        self._name, self._data, self._settings, self._sparse = name, data, settings.resolved(), sparse
        self._deadline = time.monotonic() + (settings.time_budget or math.inf)
        self._weighs = self._settings.kernels == "weighted" and not settings.kernel

    def _some(self, data: Data, rows: int) -> Data:
        return data.take(some_subjects(data.groups, rows, np.random.default_rng([self._settings.seed, 7])))

    def _one(self, name: str, function: Callable, *arguments: object) -> Job[Any]:
        (result,) = yield [Task(f"{self._name}/{name}", partial(function, *arguments))]
        return result

    def choose(self) -> Job[None]:
        """Select features, learn the scale of time, search for a kernel or fit the named one, and weigh."""
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, 2])
        fitting, selecting, self._time = self._some(self._data, MOST_EXACT_ROWS), None, None
        if settings.selection == "split":  # An eighth of the 80% that is not reported on.
            last = deal(fitting.groups, min(8, len(np.unique(fitting.groups))), rng) == 0
            fitting, selecting = fitting.take(~last), fitting.take(last)
        self._features = yield from self._one("features", choose_features, fitting, settings)
        fitting = fitting.keep(self._features)
        if fitting.event is not None:
            rows = self._some(fitting, BLOCK_ROWS)
            self._time = TimeScale(**(yield from self._one("time", learn_time_scale, rows)))
        preparation, self._names = Preparation.learn(fitting, self._time), fitting.names
        self._bench = Bench(
            preparation.sample(fitting).at_most(settings.search_rows, rng),
            None if selecting is None else preparation.sample(selecting.keep(self._features)),
        )
        self._searcher = Searcher(self._name, self._bench, settings, self._deadline)
        self._tree = yield from (self._named(settings.kernel) if settings.kernel else self._searcher.search())
        self._kernels, self._weights = [(yield from self._searcher.polish(self._tree.best.scores))], [1.0]
        if self._weighs:
            fixed = yield from together([self._fixed(kernel) for kernel in BASELINES.values()])
            self._kernels, self._weights = yield from weigh_kernels(
                self._name,
                [*self._kernels, *self._tree.runners_up(_RUNNERS_UP)],
                fixed,
                preparation.sample(self._some(fitting, BLOCK_ROWS)),
                _MOST_SPARSE_KERNELS if self._sparse else _MOST_KERNELS,
                settings.seed,
            )

    def _named(self, kernel: str) -> Job[Tree]:
        rows = self._bench.fitting
        return self._searcher.named(tune_periods(notation.parse(kernel, self._names), rows.x, rows.y))

    def _polished(self, job: Job[Tree]) -> Job[Expression]:
        return (yield from self._searcher.polish((yield from job).best.scores))

    def _fixed(self, kernel: str) -> Job[Expression]:
        return self._polished(self._named(kernel))

    def _unfitted(self, data: Data) -> KernelModel:
        data, bounds = data.keep(self._features), self._settings.stated_bounds
        if data.event is not None:
            return KernelModel(data, Preparation.learn(data, self._time), UNBOUNDED)
        return KernelModel(data, Preparation.learn(data), bounds or learn_bounds(data.y))

    def _refit(self, function: Callable, unfitted: KernelModel, start: Expression, last: object) -> Task:
        name = f"{self._name}/{function.__name__} {start.key}"
        return Task(name, partial(function, unfitted, start, self._sparse, last), gpu=bool(self._sparse))

    def _model(self, members: Iterable[KernelModel]) -> OnsetModel:
        return OnsetModel(tuple(members), tuple(self._weights))

    def finish(self, data: Data) -> Job[Learned]:
        """Refit the kernels on all of `data`."""
        unfitted, chosen = self._unfitted(data), self._kernels[0]
        results = yield [self._refit(refit_and_explain, unfitted, k, k is chosen) for k in self._kernels]
        relevance = np.dot(self._weights, [result["relevance"] for result in results])
        details = {name: results[0][name] for name in ("log_likelihood", "bic", "components")}
        model = self._model(unfitted.with_json(result["fit"]) for result in results)
        return Learned(model, self._tree, details | {"relevance": relevance})

    def assess(self, held_out: Data, horizons: Sequence[float]) -> Job[Assessed]:
        """Each approach's forecast of the held-out rows.

        The baselines come after `choose`, so that running them cannot change the choice.
        """
        paper = self._settings.kernels == "best"
        baselines = SPARSE_BASELINES if self._sparse else PAPER_BASELINES if paper else BASELINES
        jobs = {name: self._fixed(kernel) for name, kernel in baselines.items()}
        if not self._settings.kernel and not self._sparse:
            jobs[BIC_ONLY] = self._polished(self._searcher.search(bic_only=True))
        starts = dict(zip(jobs, (yield from together(list(jobs.values()))), strict=True))
        starts[NAMED if self._settings.kernel else ALONE if self._weighs else SEARCH] = self._kernels[0]
        unfitted, held_out = self._unfitted(self._data), held_out.keep(self._features)
        tasks = {
            start.key: self._refit(refit_and_predict, unfitted, start, held_out)
            for start in (*starts.values(), *self._kernels)
        }
        results = dict(zip(tasks, (yield list(tasks.values())), strict=True))
        models = {key: unfitted.with_json(result["fit"]) for key, result in results.items()}
        forecasts = {
            key: models[key].forecast_of(*np.array([r["mean"], r["sd"]])) for key, r in results.items()
        }
        assessed = Assessed(self._model(models[kernel.key] for kernel in self._kernels))
        for name, start in starts.items():
            assessed.add(name, forecasts[start.key], start, results[start.key]["bic"])
        if self._weighs:
            weighted = Forecast.weighted([forecasts[kernel.key] for kernel in self._kernels], self._weights)
            assessed.add(SEARCH, weighted, self._kernels[0], results[self._kernels[0].key]["bic"])
        if held_out.event is not None:
            assessed.cox = np.array(
                (yield from self._one("Cox", cox_risks, unfitted.data, held_out, horizons))
            )
        return assessed
