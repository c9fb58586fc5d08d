"""From a table's numbers to a model: prepare, search and refit, with or without held-out assessment."""

import math
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from distmarker.onset import explain
from distmarker.onset.data import Data
from distmarker.onset.kernels import notation
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.kernels.periods import tune_periods
from distmarker.onset.model import OnsetModel
from distmarker.onset.preparation import Preparation, choose_features
from distmarker.onset.sample import deal
from distmarker.onset.search.candidate import Bench
from distmarker.onset.search.greedy import Searcher, Tree
from distmarker.onset.tasks import Job, Task, together
from distmarker.settings.onset import KernelSearchSettings

BASELINES = {"mean": notation.MEAN, "linear": "LIN", "linear + SE": "LIN + SE", "SE-ARD": "SE"}
BIC_ONLY, SEARCH, NAMED = "BIC-only search", "this search", "named kernel"


def _refit_and_predict(data: Data, start: Expression, held_out: Data) -> dict[str, Any]:
    model = OnsetModel.refit(data, start)
    prediction, sd = model.predict(held_out.x, held_out.confounders)
    return {"prediction": prediction.tolist(), "sd": sd.tolist(), "kernel": model.kernel, "bic": model.bic}


def _refit_and_explain(data: Data, start: Expression) -> dict[str, Any]:
    model = OnsetModel.refit(data, start)
    return {
        "kernel": model.expression.to_json(),
        "calibration": model.calibration,
        "log_likelihood": model.log_likelihood,
        "bic": model.bic,
        "relevance": explain.relevances(model),
        "components": explain.components(model),
    }


@dataclass(frozen=True)
class Learned:
    """The final model, the search that chose its kernel, and what `_refit_and_explain` found."""

    model: OnsetModel
    tree: Tree
    details: dict[str, Any]

    def summary(self) -> dict[str, Any]:
        """What a model's record says of it."""
        return {
            "selected": list(self.model.data.names),
            "kernel": self.model.kernel,
            "log_likelihood": self.details["log_likelihood"],
            "bic": self.details["bic"],
            "candidates": len(self.tree.nodes),
            "failed_candidates": sum("failure" in node.scores for node in self.tree.nodes),
            "stopped": self.tree.stopped,
        }


class Learner:
    """Everything that is learned from one set of training rows."""

    def __init__(self, name: str, data: Data, settings: KernelSearchSettings) -> None:
        self._name, self._data, self._settings = name, data, settings.resolved()
        self._deadline = time.monotonic() + (settings.time_budget or math.inf)

    def choose(self) -> Job[None]:
        """Select features, and then search for a kernel or fit the named one."""
        settings, rng = self._settings, np.random.default_rng([self._settings.seed, 2])
        fitting, selecting = self._data, None
        if settings.selection == "split":  # An eighth of the 80% that is not reported on.
            last = deal(fitting.groups, min(8, len(np.unique(fitting.groups))), rng) == 0
            fitting, selecting = fitting.take(~last), fitting.take(last)
        (self._features,) = yield [
            Task(f"{self._name}/features", partial(choose_features, fitting, settings))
        ]
        fitting = fitting.keep(self._features)
        preparation, self._names = Preparation.learn(fitting), fitting.names
        self._bench = Bench(
            preparation.sample(fitting).at_most(settings.search_rows, rng),
            None if selecting is None else preparation.sample(selecting.keep(self._features)),
        )
        self._searcher = Searcher(self._name, self._bench, settings, self._deadline)
        self._tree = yield from (self._named(settings.kernel) if settings.kernel else self._searcher.search())
        self._chosen = yield from self._searcher.polish(self._tree.best.scores)

    def _named(self, kernel: str) -> Job[Tree]:
        rows = self._bench.fitting
        return self._searcher.named(tune_periods(notation.parse(kernel, self._names), rows.x, rows.y))

    def _refit(self, function: Any, data: Data, start: Expression, *more: Data) -> Task:
        name = f"{self._name}/{function.__name__} {start.key}"
        return Task(name, partial(function, data.keep(self._features), start, *more))

    def finish(self, data: Data) -> Job[Learned]:
        """Refit the chosen kernel on all of `data`."""
        (details,) = yield [self._refit(_refit_and_explain, data, self._chosen)]
        data, expression = data.keep(self._features), Expression.from_json(details.pop("kernel"))
        model = OnsetModel(data, Preparation.learn(data), expression, details.pop("calibration"))
        return Learned(model, self._tree, details)

    def compare(self, held_out: Data) -> Job[dict[str, dict[str, Any]]]:
        """Each approach's predictions of the held-out rows.

        The baselines come after `choose`, so that running them cannot change the choice.
        """
        jobs = {name: self._named(kernel) for name, kernel in BASELINES.items()}
        if not self._settings.kernel:
            jobs[BIC_ONLY] = self._searcher.search(bic_only=True)
        trees = yield from together(list(jobs.values()))
        kernels = yield from together([self._searcher.polish(tree.best.scores) for tree in trees])
        starts = dict(zip(jobs, kernels, strict=True)) | {
            NAMED if self._settings.kernel else SEARCH: self._chosen
        }
        held_out = held_out.keep(self._features)
        tasks = {
            start.key: self._refit(_refit_and_predict, self._data, start, held_out)
            for start in starts.values()
        }
        results = dict(zip(tasks, (yield list(tasks.values())), strict=True))
        return {name: results[start.key] for name, start in starts.items()}


def held_out_folds(data: Data, settings: KernelSearchSettings, folds: int) -> np.ndarray:
    """Each row's fold, or −1 if it is never held out. A split reports on one fifth only."""
    rng = np.random.default_rng([settings.seed, 3])
    if settings.resolved().selection == "split":
        return np.where(deal(data.groups, 5, rng) == 0, 0, -1)
    return deal(data.groups, folds, rng)


def learn(data: Data, settings: KernelSearchSettings) -> Job[Learned]:
    """The final model alone."""
    split = settings.resolved().selection == "split"
    learner = Learner("final", data.take(held_out_folds(data, settings, 5) < 0) if split else data, settings)
    yield from learner.choose()
    return (yield from learner.finish(data))


def learn_and_assess(
    data: Data, settings: KernelSearchSettings, fold_of: np.ndarray
) -> Job[tuple[Learned, list[dict[str, dict[str, Any]]]]]:
    """The same final model as `learn`, and each fold's predictions by models that never saw it."""
    learners = [Learner(f"fold {k}", data.take(fold_of != k), settings) for k in range(fold_of.max() + 1)]

    def assess(fold: int) -> Job[Any]:
        yield from learners[fold].choose()
        return (yield from learners[fold].compare(data.take(fold_of == fold)))

    if settings.resolved().selection == "split":  # The one search also gives the final kernel.
        compared = yield from assess(0)
        return (yield from learners[0].finish(data)), [compared]
    learned, *folds = yield from together([learn(data, settings), *map(assess, range(len(learners)))])
    return learned, folds
