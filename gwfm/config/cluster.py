"""Where the work runs: the `[cluster]` section. docs/clusters.md explains each setting."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, model_validator

from gwfm.config.base import Location, Names, Settings
from gwfm.errors import InputError

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *([MGT])(i?)B?", re.IGNORECASE)
_SECRET_NAME = re.compile(r"(SECRET|TOKEN|PASSWORD|ACCESS_KEY)(?!.*_FILE$)", re.IGNORECASE)
_MOST_HOURS = 100_000


def size_in_bytes(text: str) -> int:
    """8GB and 8G are 8e9 bytes; 8GiB and 8Gi are 8 x 2^30."""
    match = _SIZE.fullmatch(text.strip())
    if match is None or float(match[1]) == 0:
        raise ValueError('give a size with its unit, such as "8GB"')
    base = 1024 if match[3] else 1000
    return int(float(match[1]) * base ** (2 + "MGT".index(match[2].upper())))


def _size(text: str) -> str:
    size_in_bytes(text)
    return text


def _shaped(pattern: str, advice: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(advice)
        return text

    return AfterValidator(check)


Size = Annotated[str, AfterValidator(_size)]
Walltime = Annotated[
    str, _shaped(r"(\d+-)?\d+(:\d\d){0,2}", 'write it as Slurm does, such as "12:00:00"')
]
SbatchOption = Annotated[
    str, _shaped(r"--[a-z][a-z-]*(=.*)?", 'write it in full, such as "--qos=long"')
]
KubernetesName = Annotated[
    str, _shaped(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "use lower-case letters, digits and hyphens")
]
Address = Annotated[str, _shaped(r"\S+", "give an address, such as tcp://host:8786")]
MountPath = Annotated[str, _shaped(r"/[^:]+", "give the absolute path of a folder")]


class TlsSettings(Settings):
    """The client's PEM files, for a scheduler of the user's own."""

    ca_file: Location
    cert: Location
    key: Location | None = None


class SlurmSettings(Settings):
    cores: int = Field(4, ge=1)
    memory: Size = "16GiB"
    walltime: Walltime = "12:00:00"
    driver_memory: Size = "8GiB"
    partition: str | None = None
    account: str | None = None
    interface: str | None = None
    options: tuple[SbatchOption, ...] = ()
    setup: Names = ()


class KubernetesSettings(Settings):
    image: Annotated[str, _shaped(r"\S+", "give the name of an image built from deploy/")]
    namespace: KubernetesName = "gwfm"
    context: str | None = None
    cores: int = Field(1, ge=1)
    memory: Size = "4GiB"
    driver_memory: Size = "4GiB"
    scheduler_memory: Size = "1GiB"
    ephemeral_storage: Size | None = None
    retries: int = Field(2, ge=0)
    max_hours: float | None = Field(None, gt=0, le=_MOST_HOURS)
    keep_hours: float = Field(72, ge=0, le=_MOST_HOURS)
    min_workers: int = Field(1, ge=1)
    service_account: KubernetesName = "gwfm"
    secrets: tuple[KubernetesName, ...] = ()
    secret_files: dict[MountPath, KubernetesName] = Field(default_factory=dict)
    image_pull_secrets: tuple[KubernetesName, ...] = ()
    env: dict[str, str] = Field(default_factory=dict)
    volumes: dict[MountPath, KubernetesName] = Field(default_factory=dict)
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[dict[str, Any], ...] = ()
    worker_node_selector: dict[str, str] | None = None
    worker_tolerations: tuple[dict[str, Any], ...] | None = None
    annotations: dict[str, str] = Field(default_factory=dict)
    operator_namespace: KubernetesName = "dask-operator"


class ClusterSettings(Settings):
    """`workers` counts cores locally, and the most jobs or pods on Slurm or Kubernetes."""

    workers: int | None = Field(None, ge=1)
    processes: bool | None = None
    dashboard: bool = False
    scheduler: Address | None = None
    timeout: float = Field(10, gt=0)
    tls: TlsSettings | None = None
    slurm: SlurmSettings | None = None
    kubernetes: KubernetesSettings | None = None

    @property
    def is_local(self) -> bool:
        return not self._targets

    @property
    def most_workers(self) -> int:
        """The cap on Slurm jobs or on pods."""
        return self.workers or 8

    @property
    def _targets(self) -> list[str]:
        names = {
            "--scheduler": self.scheduler,
            "[cluster.slurm]": self.slurm,
            "[cluster.kubernetes]": self.kubernetes,
        }
        return [name for name, given in names.items() if given is not None]

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        """A ValueError's message would repeat the whole section, with any secret in it."""
        if len(self._targets) > 1:
            raise InputError(f"{' and '.join(self._targets)} each say where to run. Give only one.")
        if self.tls is not None and self.scheduler is None:
            raise InputError("[cluster.tls] is for a scheduler of your own. Give --scheduler.")
        if self.dashboard and (self.scheduler or self.kubernetes):
            raise InputError("--dashboard is for a local or Slurm run. Leave it out.")
        if self.kubernetes is None:
            return self
        if self.kubernetes.min_workers > self.most_workers:
            raise InputError(f"min_workers is above workers, {self.most_workers}. Lower it.")
        if secrets := [name for name in self.kubernetes.env if _SECRET_NAME.search(name)]:
            raise InputError(
                f"{secrets[0]} in [cluster.kubernetes] env would be readable in the manifest. Put "
                "it in a Secret, and name that in `secrets`."
            )
        return self
