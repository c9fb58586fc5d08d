"""The voxel markers as scikit-learn classifiers."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from distmarker.cluster import open_runner, stays_here
from distmarker.cohorts.matching import Matched
from distmarker.errors import UserError, listing
from distmarker.estimators.groups import row_groups
from distmarker.estimators.held_model import HeldModel
from distmarker.markers.placement import suits_threads
from distmarker.settings.compute import Compute
from distmarker.settings.markers import TrainSettings
from distmarker.store.arrays import array_cohort
from distmarker.store.cohort import Cohort
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.model import Model
from distmarker.workflows.train import train

_LABEL, _GROUP = "estimator label", "estimator group"
_NOT_OPTIONS = ("label", "control", "case", "group", "method", "seed")


class _Marker(ClassifierMixin, BaseEstimator):
    _method: ClassVar[str]
    _named: ClassVar[tuple[str, ...]]
    """The settings that are parameters of their own. None leaves one at its default."""

    control: Any
    case: Any
    random_state: int
    options: dict[str, Any] | None
    compute: Compute | None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    @contextmanager
    def _cohort(self, X: Any, *, reset: bool) -> Iterator[Cohort]:
        """X as a cohort. For workers, an array is written to a temporary folder, not sent with tasks."""
        if isinstance(X, Cohort):
            if reset:
                self.n_features_in_ = X.shape[1]
            yield X
            return
        X = X.data if type(X).__module__.startswith("xarray.") else X
        lazy = hasattr(X, "dask") and len(getattr(X, "shape", ())) == 2
        checks = {"skip_check_array": True} if lazy else {"dtype": [np.float32, np.float64]}
        X = validate_data(self, X, reset=reset, **checks)
        with tempfile.TemporaryDirectory(prefix="distmarker-") as directory:
            shared = stays_here(self.compute, small=suits_threads(X.size))
            yield array_cohort(X, Folder(directory), shared=shared)

    def _labels(self, y: np.ndarray) -> np.ndarray:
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

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train on X, a `Cohort` or a NumPy, Dask or xarray array (scans, voxels), with one label per scan.

        Scans with equal `groups` stay together in the inner folds, as a cohort's subjects do anyway.
        """
        named = {name: getattr(self, name) for name in self._named if getattr(self, name) is not None}
        fixed = {
            "label": _LABEL,
            "control": "control",
            "case": "case",
            "group": _GROUP,
            "method": self._method,
        }
        settings = TrainSettings.model_validate(
            (self.options or {}) | named | fixed | {"seed": self.random_state or 0}
        )
        together = row_groups(X, groups)
        with self._cohort(X, reset=True) as cohort:
            y = column_or_1d(y, warn=True)
            together = np.arange(len(y)) if together is None else together
            check_consistent_length(cohort.subjects, y, together)
            added = {_LABEL: self._labels(y), _GROUP: together.astype(str)}
            table, content = cohort.table.assign(**added), fingerprint(cohort.fingerprint, added)
            held = HeldModel()
            train(
                replace(cohort, table=table, fingerprint=content), held.path, settings, compute=self.compute
            )
        self._held = held
        return self

    @property
    def model_(self) -> Model:
        """The fitted model, which `distmarker.score` and `distmarker.maps` take."""
        return self._held.open()

    def _control_logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self, "_held")
        with self._cohort(X, reset=False) as cohort:
            matched = Matched.of(self.model_, cohort)
            if len(matched.rows) < len(cohort):
                lacking = listing(np.delete(cohort.subjects, matched.rows))
                raise UserError(
                    f"{lacking} lack a scan or a covariate. Leave them out, or use distmarker.score."
                )
            with open_runner(self.compute, small=matched.small) as runner:
                return matched.score(runner).logits

    def marker(self, X: Any) -> np.ndarray:
        """The score of each scan, as `distmarker score` gives it: from 0 to 1, with 1 control-like."""
        return expit(self._control_logits(X))

    def decision_function(self, X: Any) -> np.ndarray:
        """The log odds of `classes_[1]`, with both classes taken as equally common."""
        return self._control_logits(X) * (2 * self._control - 1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probabilities (scans, 2) of `classes_`, with both taken as equally common."""
        return expit(np.outer(self.decision_function(X), [-1, 1]))

    def predict(self, X: Any) -> np.ndarray:
        """The more likely class of each scan."""
        second = self.decision_function(X) > 0
        return self.classes_[second.astype(int)]

    def save(self, path: Location, *, overwrite: bool = False) -> None:
        """Write the model as arrays and JSON, in the format of `distmarker train`."""
        check_is_fitted(self, "_held")
        control, case = self.classes_[[self._control, 1 - self._control]].tolist()
        features = {"names": list(getattr(self, "feature_names_in_", [])), "count": self.n_features_in_}
        self._held.save(
            path, {"estimator": {"control": control, "case": case, "features": features}}, overwrite
        )

    @classmethod
    def load(cls, path: Location) -> Self:
        """Read a model that `save` or `distmarker train` wrote."""
        record = Model.open(path).record
        if record["method"] != cls._method:
            raise UserError(f"{path} holds an {record['method']} model, which {cls.__name__} cannot load.")
        settings = record["settings"]
        own = record.get("estimator") or settings
        in_use = TrainSettings.without_ignored(settings).in_use()
        options = {name: value for name, value in in_use.items() if name not in _NOT_OPTIONS + cls._named}
        self = cls().set_params(control=own["control"], case=own["case"], random_state=settings["seed"])
        self.set_params(options=options, **{name: settings[name] for name in cls._named})
        self._labels(np.array([own["control"], own["case"]]))
        features = own.get("features") or {"count": sum(m["voxels"] for m in record["modalities"])}
        self.n_features_in_, self._held = features["count"], HeldModel.copy_of(path)
        if features.get("names"):
            self.feature_names_in_ = np.array(features["names"], object)
        return self


class RDAClassifier(_Marker):
    """Randomized denoising autoencoders: the marker of `distmarker train`.

    Args:
        preset: "paper", or None for the defaults.
        blocks: The number of blocks; None follows the cohort's shape.
        penalty: The pooling ridge's λ; None for the default.
        scaling: "auto", "global" or "none"; None for "auto".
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


class MKLClassifier(_Marker):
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
