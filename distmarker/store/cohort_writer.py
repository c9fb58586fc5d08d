"""Lays out a cohort's chunks, and publishes them with the index that gives them meaning."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from distmarker.store.cohort import Cohort, Modality
from distmarker.store.cohort_view import array_names, view_files
from distmarker.store.folder import Arrays, fingerprint
from distmarker.store.matrix import SLAB
from distmarker.store.output import Output

_BLOCK_VALUES = 2**24


def chunk_shape(voxels: int, most_voxels: int) -> tuple[int, int]:
    """The chunks of an array with `voxels` columns, which appends may widen to `most_voxels`.

    One task fills a whole row of chunks, so larger scans get fewer rows. The workers have no say.
    """
    height = next((rows for rows in (16, 8, 4) if rows * voxels <= _BLOCK_VALUES), 2)
    return height, min(SLAB, most_voxels)


def content_fingerprint(cohort: Cohort) -> str:
    """Digest all that a model could learn from a cohort."""
    scans = [
        (name, m.features.to_json(), m.stamps)
        if m.features
        else (name, m.grid and m.grid.to_json(), m.voxels, m.masked, m.digests)
        for name, m in cohort.modalities.items()
    ]
    table = list(cohort.table.to_dict("list").items())
    return fingerprint(cohort.subjects, cohort.sessions, table, scans, cohort.preparation)


def _entry(name: str, array: str, modality: Modality) -> dict[str, Any]:
    assert modality.originals is not None and modality.stamps is not None
    return {
        "name": name,
        "array": array,
        "chunks": modality.values.chunks,
        "grid": modality.grid and modality.grid.to_json(),
        "masked": modality.masked,
        "digests": modality.digests.tolist(),
        "stamps": modality.stamps.tolist(),
        "originals": modality.originals.tolist(),
        "quality": None if modality.quality is None else modality.quality.to_dict("list"),
        "features": modality.features and modality.features.to_json(),
        "source": modality.source,
    }


def publish_cohort(
    output: Output,
    cohort: Cohort,
    previews: Mapping[str, Arrays],
    extras: Mapping[str, bytes],
    details: Mapping[str, Any],
    base: Cohort | None,
) -> None:
    """Publish a cohort whose chunks are staged, with `extras` as files for people to open.

    When it extends `base`, each staged chunk agrees with the one it replaces wherever `base` reads it,
    and the index has a new name. So `base` stays whole until the record names the new index.
    """
    arrays = array_names(cohort.modalities)
    rows = {
        "subjects": cohort.subjects.tolist(),
        "sessions": cohort.sessions.tolist(),
        "table": cohort.table.to_dict("list"),
        "id_column": cohort.id_column,
        "session_column": cohort.session_column,
        "excluded": cohort.excluded,
        "unmatched": cohort.unmatched,
        "modalities": [_entry(name, arrays[name], modality) for name, modality in cohort.modalities.items()],
    }
    content = content_fingerprint(cohort)
    index = f"index/{fingerprint(content, rows)}"
    for leftover in set(output.stage.names()) - set(arrays.values()):
        output.stage.remove(leftover)
    folder = output.stage / index
    voxels = {f"voxels-{i}": m.voxels.astype(np.int32) for i, m in enumerate(cohort.modalities.values())}
    folder.save("rows", {"json": np.frombuffer(json.dumps(rows).encode(), np.uint8), **voxels})
    for number, name in enumerate(cohort.modalities):
        if name in previews:
            folder.save(f"previews-{number}", previews[name])
    for name, text in (view_files(cohort) | dict(extras)).items():
        output.stage.write(name, text)

    record = {**details, "content": content, "index": index, "preparation": cohort.preparation}
    if base is None:
        output.publish(record)
        return
    chunks = tuple(f"{array}/c/" for array in arrays.values())
    outdated = [name for name in output.folder.files() if not name.startswith(chunks)]
    output.publish(record, extend=True, drop=outdated)
