"""The least that a method can be: the difference between the means of high and low targets."""

import numpy as np

from distmarker.cluster.plan import Stage
from distmarker.markers.method import Description, Fitted, Method, Scorer


class Projection(Scorer):
    def output(self, runner, scans, design, read):
        stored = self.stored.folder.load("direction")
        return np.hstack([each.read() for each in scans]) @ stored["direction"] - stored["offset"]


def _direction(x, y):
    direction = (y - y.mean()) @ x / len(y)
    return {"direction": direction, "offset": x.mean(0) @ direction}


class NearestMean(Method):
    title = "Nearest mean"
    load = staticmethod(Projection)
    explain = staticmethod(lambda settings: "Scans were projected on the difference between the means.")
    describe = staticmethod(lambda stored: Description("one direction"))

    def plan(self, shapes, split, memory, saving):
        return [Stage(f"Reading {name}", 1, 3 * scans.bytes, scans.bytes) for name, scans in shapes.items()]

    def learn(self, runner, modality, split, place):
        return modality.scans.read().astype(float)

    def combine(self, runner, problems):
        return [self._solve(np.hstack(problem.parts), problem.split, problem.place) for problem in problems]

    def _solve(self, x, split, place):
        own, folds, held_out = x[split.training], split.inner_folds(5, self.settings.seed), 0 * split.y
        for held in folds == np.unique(folds)[:, None]:
            without = _direction(own[~held], split.y[~held])
            held_out[held] = own[held] @ without["direction"] - without["offset"]
        found = _direction(own, split.y)
        if place.model:
            place.model.save("direction", found)
        return Fitted(x @ found["direction"] - found["offset"], held_out)
