"""Keeps a fitted estimator's model on disk, where workers can read it, for as long as the estimator lives."""

import shutil
import tempfile
import weakref
from dataclasses import dataclass, field
from typing import Any, Self

from distmarker.store.checksums import SEAL
from distmarker.store.folder import Folder, Location, fingerprint
from distmarker.store.model import Model
from distmarker.store.output import open_output
from distmarker.store.record import RECORD
from distmarker.store.result import ResultFolder


class HeldModel:
    """A temporary model folder. Copying or pickling it, as joblib does, carries the files along."""

    def __init__(self) -> None:
        self.path = tempfile.mkdtemp(prefix="distmarker-")
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)

    @classmethod
    def copy_of(cls, path: Location) -> Self:
        """Hold a copy of a stored model, so that replacing that one changes nothing here."""
        source, held = Model.open(path), cls()
        for name in [*source.record["files"], RECORD]:
            Folder(held.path).put(name, source.folder.read(name))
        return held

    def open(self) -> Model:
        """The model, whose files last for as long as it, or its `folder`, is in use."""
        record = Model.open(self.path).record
        return _HoldingModel(_HoldingFolder(self.path, self.path, record.get(SEAL), self), record)

    def save(self, path: Location, more: dict[str, Any], overwrite: bool) -> None:
        """Publish the model at `path`, with `more` in its record."""
        model = Model.open(self.path)
        run = fingerprint(model.record, more)
        with open_output(path, "marker", run, overwrite=overwrite, inputs=[model]) as output:
            for name in model.record["files"]:
                output.stage.write(name, model.folder.read(name))
            output.publish(model.record | more | {"fingerprint": output.fingerprint})

    def __reduce__(self) -> tuple:
        folder = Folder(self.path)
        return type(self), (), {name: folder.read(name) for name in folder.files()}

    def __setstate__(self, files: dict[str, bytes]) -> None:
        for name, content in files.items():
            Folder(self.path).put(name, content)


@dataclass(frozen=True)
class _HoldingFolder(ResultFolder):
    held: HeldModel = field(compare=False)

    def __reduce__(self) -> tuple:
        """A task gets the address alone."""
        return ResultFolder, (self.url, self.root, self.seal)


@dataclass(frozen=True)
class _HoldingModel(Model):
    folder: _HoldingFolder

    def __reduce__(self) -> tuple:
        """A pickle may outlive this process, so it carries the files."""
        return HeldModel.open, (self.folder.held,)
