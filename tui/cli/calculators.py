"""Finds the user's own calculators, which work out what application-aware-quota (AAQ) charges for a pod.

A calculator is either a Python entry point, or an AAQ sidecar that listens on a Unix socket.
"""

from collections.abc import Callable, Mapping
from pathlib import Path

from ullage.errors import UllageError, log_exception
from ullage.model.assumptions import Calculator

_ENTRY_POINT_GROUP = "ullage.calculators"
_MIN_SIDECARS = 1
_SIDECAR_WAIT_SECONDS = 5


def installed_calculators() -> list[Calculator]:
    """Return the calculators that installed Python packages declare as entry points."""
    from importlib.metadata import entry_points

    calculators = []
    for entry in entry_points(group=_ENTRY_POINT_GROUP):
        try:
            calculators.append(entry.load())
        except Exception as error:  # It is someone else's code, so it may raise anything.
            log_exception(f"loading the calculator {entry.name}", error)
            # The error's own text might quote a credential, so only its type is shown.
            raise UllageError(
                f"the calculator {entry.name} ({entry.value}) can't be loaded: {type(error).__name__}; "
                "repair or uninstall its package. --log-file saves the traceback"
            ) from None
    return calculators


def sidecar_calculators(folder: str, pod_documents: Callable[[str], Mapping[str, bytes]]) -> list[Calculator]:
    """Return a calculator for each socket in `folder`. `pod_documents` returns a namespace's pods as JSON, by name."""
    from ullage.quota.aaq.sidecars import wait_for_sidecars

    return list(wait_for_sidecars(Path(folder), _MIN_SIDECARS, _SIDECAR_WAIT_SECONDS, pod_documents))
