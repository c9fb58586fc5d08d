"""Where a job runs. These settings never change a result, beyond rounding on a GPU."""

from typing import Literal, Self

from pydantic import ByteSize, Field, TypeAdapter, field_validator, model_validator

from distmarker.settings.base import Settings


class Compute(Settings):
    """The workers that run a job."""

    workers: int | None = Field(None, ge=1, description="Local worker processes. Default: one per core.")
    memory: str | None = Field(None, description="Memory per local worker, such as 2GiB.")
    scheduler: str | None = Field(None, description="Address of an existing Dask scheduler.")
    device: Literal["auto", "cpu", "cuda"] = Field(
        "auto", description="Where learners are trained and Gram matrices are built."
    )
    tls_ca: str | None = Field(None, description="Certificate authority of a tls:// scheduler.")
    tls_cert: str | None = Field(None, description="Client certificate for a tls:// scheduler.")
    tls_key: str | None = Field(None, description="Private key of the client certificate.")

    @field_validator("memory")
    @classmethod
    def _is_a_size(cls, text: str | None) -> str | None:
        if text is not None:
            TypeAdapter(ByteSize).validate_python(text)
        return text

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.scheduler and (self.workers or self.memory):
            raise ValueError("--workers and --memory size a local cluster; leave them out with --scheduler.")
        return self

    @property
    def asks_for_workers(self) -> bool:
        """Whether these settings rule out this process's threads, however small the job."""
        return bool(self.workers or self.memory or self.scheduler or self.device == "cuda")

    @property
    def memory_bytes(self) -> int | None:
        """The memory limit of one local worker, if given."""
        return None if self.memory is None else int(TypeAdapter(ByteSize).validate_python(self.memory))
