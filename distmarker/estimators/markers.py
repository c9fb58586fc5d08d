"""The markers as scikit-learn classifiers."""

from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from distmarker.errors import UserError, listing
from distmarker.estimators.marker import TARGET, MarkerEstimator
from distmarker.markers.link import logistic
from distmarker.settings.compute import Compute


class _Classifier(ClassifierMixin, MarkerEstimator):
    _target = (("label", TARGET), ("control", "control"), ("case", "case"))

    control: Any
    case: Any

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def _column(self, y: np.ndarray) -> np.ndarray:
        """Set the two classes, and return each row's role."""
        check_classification_targets(y)
        found = np.unique(y)
        given = [value for value in (self.control, self.case) if value is not None]
        if absent := [value for value in given if value not in found.tolist()]:
            raise UserError(f"y has no {listing(map(repr, absent))}. It has: {listing(found)}.")
        classes = found[np.isin(found, given)] if len(given) == 2 else found
        if len(classes) < 2:
            raise UserError("y has only one class; a marker needs controls and cases.")
        if len(classes) > 2:
            raise UserError(
                f"Only binary classification is supported, and y has {listing(found)}. "
                "Give `control` and `case` to leave the others out."
            )
        first, second = classes.tolist()
        self.classes_, self._control = classes, int(first != self.control and second != self.case)
        return np.where(y == classes[self._control], "control", np.where(np.isin(y, classes), "case", ""))

    def _saved_target(self) -> dict[str, Any]:
        control, case = self.classes_[[self._control, 1 - self._control]].tolist()
        return {"control": control, "case": case}

    def _load_target(self, saved: dict[str, Any]) -> None:
        self.set_params(control=saved["control"], case=saved["case"])
        self._column(np.array([self.control, self.case]))

    def marker(self, X: Any) -> np.ndarray:
        """The score of each scan, as `distmarker score` gives it: from 0 to 1, with 1 control-like."""
        return self._scored(X).scores

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`, with both classes taken as equally common."""
        return self._scored(X).logits * (2 * self._control - 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities (scans, 2) of `classes_`, with both taken as equally common."""
        return logistic(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """The more likely class of each scan."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]


class RDAClassifier(_Classifier):
    """Randomized denoising autoencoders: the marker of `distmarker train`.

    Args:
        preset: "paper", or None for the defaults.
        blocks: The number of blocks; None follows the cohort's shape.
        penalty: The pooling ridge's λ; None for the default.
        scaling: "auto", "global" or "none"; None for "auto", which chooses what suits X.
        control: The label that `marker` scores near 1. Default: the later of the two when sorted.
        case: The other label. With both given, any further labels are left out of training.
        random_state: The seed.
        options: Any other field of `TrainSettings`, by name.
        compute: Workers to start or a scheduler to use. Default: the active Dask client, or this machine.
    """

    _method, _named = "rda", ("preset", "blocks", "penalty", "scaling")

    def __init__(
        self,
        *,
        preset: str | None = None,
        blocks: int | None = None,
        penalty: float | None = None,
        scaling: str | None = None,
        control: Any = None,
        case: Any = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.preset, self.blocks, self.penalty, self.scaling = preset, blocks, penalty, scaling
        self.control, self.case = control, case
        self.random_state, self.options, self.compute = random_state, options, compute


class MKLClassifier(_Classifier):
    """A multi-kernel SVM: the marker of `distmarker train --method mkl`.

    Args:
        norm: The p of ℓp-norm MKL; None mixes the kernels uniformly.
        svm_c: The SVM's C; None chooses it by cross-validation.

    The other arguments are those of `RDAClassifier`.
    """

    _method, _named = "mkl", ("norm", "svm_c", "scaling")

    def __init__(
        self,
        *,
        norm: float | None = None,
        svm_c: float | None = None,
        scaling: str | None = None,
        control: Any = None,
        case: Any = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.norm, self.svm_c, self.scaling, self.control, self.case = norm, svm_c, scaling, control, case
        self.random_state, self.options, self.compute = random_state, options, compute


class RidgeClassifier(_Classifier):
    """A ridge that tunes its own penalty: the marker of `distmarker train --method ridge`.

    Its arguments are those of `RDAClassifier`.
    """

    _method, _named = "ridge", ("scaling",)

    def __init__(
        self,
        *,
        scaling: str | None = None,
        control: Any = None,
        case: Any = None,
        random_state: int = 0,
        options: dict[str, Any] | None = None,
        compute: Compute | None = None,
    ) -> None:
        self.scaling, self.control, self.case = scaling, control, case
        self.random_state, self.options, self.compute = random_state, options, compute
