"""The task that fits and scores one candidate kernel."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from distmarker.onset.fit import BLOCK_ROWS, Evidence, climb, restart
from distmarker.onset.kernels.expression import Expression
from distmarker.onset.likelihoods.evidence import bic, evidence_and_gradient
from distmarker.onset.posterior import Posterior
from distmarker.onset.sample import Sample


@dataclass(frozen=True)
class Bench:
    """The rows that candidates are fitted to. Without `selecting` rows, each subject is left out in turn."""

    fitting: Sample
    selecting: Sample | None = None
    evidence: Evidence = evidence_and_gradient

    def assess(self, start: Expression, seed: tuple[int, ...] | None = None) -> dict[str, Any]:
        """Fit from `start`, or with a `seed` from a random restart. A failure is a result like any other."""
        try:
            if seed is None:
                fitted, height = climb(start, self.fitting, evidence=self.evidence)
            else:
                fitted, height = restart(start, self.fitting, np.random.default_rng(seed), self.evidence)
            return {"kernel": fitted.to_json(), "log_posterior": height, **self._scores(fitted)}
        except (FloatingPointError, np.linalg.LinAlgError) as error:
            return {"kernel": start.to_json(), "failure": str(error)}

    def _scores(self, fitted: Expression) -> dict[str, float]:
        rows = self.fitting
        posterior, blocks = Posterior(fitted, rows), rows.blocks(BLOCK_ROWS)
        if self.selecting is None:
            explained = rows.likelihood().explained(*posterior.left_out())
        else:
            x, y = self.selecting.x, self.selecting.y
            explained = self.selecting.likelihood().explained(y - posterior.mean(x), posterior.variance(x))
        total = posterior.log_likelihood
        if len(blocks) > 1:
            total = sum(Posterior(fitted, block).log_likelihood for block in blocks) * rows.units / len(rows)
        if not np.isfinite(explained):
            raise FloatingPointError("the predictions are not finite")
        return {"explained_variance": explained, "bic": bic(total, fitted.size, rows.units)}
