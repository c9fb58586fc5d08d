"""The tasks that fit one kernel to all training rows. Each returns plain JSON values."""

from dataclasses import dataclass
from typing import Any

from distmarker.onset import explain
from distmarker.onset.data import Data
from distmarker.onset.kernel_model import KernelModel
from distmarker.onset.kernels.expression import Expression


@dataclass(frozen=True)
class Sparse:
    """How a table past the limit of exact inference is refitted."""

    points: int
    seed: int
    device: str


def _refit(unfitted: KernelModel, start: Expression, sparse: Sparse | None) -> KernelModel:
    if sparse:
        return unfitted.refit_sparse(start, sparse.points, sparse.seed, sparse.device)
    return unfitted.refit(start)


def refit_and_predict(
    unfitted: KernelModel, start: Expression, sparse: Sparse | None, held_out: Data
) -> dict[str, Any]:
    """A fold's kernel, and its forecast of the rows that it has not seen."""
    model = _refit(unfitted, start, sparse)
    forecast = model.forecast(held_out.x, held_out.confounders)
    return {
        "fit": model.to_json(),
        "bic": model.bic,
        "mean": forecast.mean.tolist(),
        "sd": forecast.sd.tolist(),
    }


def refit_and_explain(
    unfitted: KernelModel, start: Expression, sparse: Sparse | None, with_components: bool
) -> dict[str, Any]:
    """A kernel of the final model, and what it has learned."""
    model = _refit(unfitted, start, sparse)
    return {
        "fit": model.to_json(),
        "bic": model.bic,
        "log_likelihood": model.log_likelihood,
        "relevance": explain.relevances(model),
        "components": explain.components(model) if with_components else [],
    }
