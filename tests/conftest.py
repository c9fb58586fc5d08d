import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

from distmarker.cli.main import run

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which is not part of the project."""
    if not os.environ.get("DISTMARKER_DATA"):
        pytest.skip("DISTMARKER_DATA is not set")
    return Path(os.environ["DISTMARKER_DATA"]).resolve()


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys):
    """Run a command line in this process."""

    def call(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return call
