"""The Kubernetes API, through kr8s, with its failures turned into messages."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any

from gwfm.errors import GwfmError, InputError

Manifest = dict[str, Any]

DASK_API = "kubernetes.dask.org/v1"
VERSIONS = {
    "Job": "batch/v1",
    "DaskCluster": DASK_API,
    "DaskAutoscaler": DASK_API,
    "NetworkPolicy": "networking.k8s.io/v1",
}
"""Every other kind that we use is in "v1"."""


@dataclass(frozen=True)
class Namespace:
    api: Any
    name: str

    @property
    def context(self) -> str | None:
        return self.api.auth.active_context or None

    def get(self, kind: str, name: str) -> Manifest | None:
        """None if it is absent. kr8s's own `exists` would say so too of one that we may not see."""
        import kr8s

        found = self._named(kind, name)
        try:
            found.refresh()
        except kr8s.NotFoundError:
            return None
        return dict(found.raw)

    def find(self, kind: str, **selectors: Any) -> list[Manifest]:
        found = self.api.get(self._class(kind), namespace=self.name, **selectors)
        return [dict(each.raw) for each in found]

    def create(self, manifest: Manifest) -> Manifest:
        made = self._class(manifest["kind"])(manifest, api=self.api)
        made.create()
        return dict(made.raw)

    def delete(self, kind: str, name: str) -> None:
        """It goes after all that it owns has gone."""
        import kr8s

        try:
            self._named(kind, name).delete(propagation_policy="Foreground")
        except kr8s.NotFoundError:
            return

    def has_secret(self, name: str) -> bool:
        """The right to get a Secret would show its values, so we pretend to create it."""
        import kr8s
        from kr8s._async_utils import as_sync_func

        async def pretend() -> None:
            body = json.dumps({"metadata": {"name": name}})
            request = {"url": "secrets", "namespace": self.name, "params": {"dryRun": "All"}}
            async with self.api.call_api("POST", content=body, **request):
                pass

        try:
            as_sync_func(pretend)()
        except kr8s.ServerError as error:
            if error.response is None or error.response.status_code != HTTPStatus.CONFLICT:
                raise
            return True
        return False

    def _named(self, kind: str, name: str) -> Any:
        return self._class(kind)({"metadata": {"name": name, "namespace": self.name}}, api=self.api)

    def _class(self, kind: str) -> Any:
        from kr8s.objects import new_class

        plural = "networkpolicies" if kind == "NetworkPolicy" else f"{kind.lower()}s"
        return new_class(kind, VERSIONS.get(kind, "v1"), asyncio=False, plural=plural)


@contextmanager
def open_namespace(name: str, context: str | None) -> Iterator[Namespace]:
    try:
        import httpx
        import kr8s
    except ImportError as error:
        raise InputError(
            "[cluster.kubernetes] needs gwfm's 'kubernetes' extra: pip install '.[kubernetes]'"
        ) from error
    try:
        api = kr8s.api(context=context)
    except (ValueError, KeyError, OSError) as error:
        raise InputError(
            f"No Kubernetes cluster is configured: {error}. Check KUBECONFIG, and any `context` "
            "under [cluster.kubernetes]."
        ) from error
    try:
        yield Namespace(api, name)
    except kr8s.ServerError as error:
        raise GwfmError(
            f"Kubernetes refused: {str(error).strip()}. Check that the Dask operator and "
            "deploy/kubernetes are installed, and that you have the role gwfm-submitter."
        ) from error
    except (kr8s.APITimeoutError, httpx.HTTPError) as error:
        raise GwfmError(f"Kubernetes at {api.auth.server} does not answer: {error}.") from error
