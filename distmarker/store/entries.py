"""The files and folders that each kind of result may put in its folder, as shell patterns.

By these a clash with the user's own files is found before the work starts. One that is not listed here is
still found, but only when the result is about to be published.
"""


def _named(ending: str, names: str) -> tuple[str, ...]:
    return tuple(name + ending for name in names.split())


def _figures(names: str) -> tuple[str, ...]:
    return (*_named(".png", names), *_named("-300dpi.png", names), *_named(".pdf", names))


ENTRIES: dict[str, tuple[str, ...]] = {
    "cohort": ("zarr.json", "index", "subject", "session", "table", "column", "quality.csv"),
    "marker": ("training.json", "machine.npz", "modality-[0-9]*"),
    "maps": (
        *_named(".nii.gz", "*_pattern *_mean *_tau *_subject *_significant"),
        *_named(".png", "*_pattern *_tau *_subject *_significant"),
        *("*_features.csv", "regions.csv", "findings.txt"),
    ),
    "validation": (
        *_named(".csv", "metrics differences roc calibration groups sites folds scores"),
        "report.html",
    ),
    "enrichment": (
        *_named(".csv", "enrichment summary ratios windows checks exclusions left_out protocol"),
        *("effects.json", "private-subjects.json", *_figures("enrichment"), "report.html"),
    ),
    "rule": ("model-[0-9]*",),
    "onset": (
        *_named(".csv", "calibration comparison components folds held_out relevance search"),
        *_figures("components predicted relevance search"),
        *("kernel.json", "preparation.npz", "training.npz", "folds.json", "folds.npz", "report.html"),
    ),
    "simulation": (
        *_named(".csv", "subjects visits regions truth atlas"),
        *_named(".nii.gz", "mask atlas truth_*"),
        *("scans", "study.toml"),
    ),
}
