"""The calculators that the user has added: Python ones by entry point, and AAQ's sidecars by their sockets."""

from collections.abc import Callable, Mapping
from pathlib import Path

from ullage.errors import UllageError
from ullage.model.assumptions import Calculator

ENTRY_POINTS = "ullage.calculators"
_COLLECT_SECONDS = 5


def installed_calculators() -> list[Calculator]:
    from importlib.metadata import entry_points

    calculators = []
    for entry in entry_points(group=ENTRY_POINTS):
        try:
            calculators.append(entry.load())
        except Exception as error:  # Anyone's code may be behind it.
            raise UllageError(f"the calculator {entry.name} can't be loaded: {error}") from None
    return calculators


def sidecar_calculators(folder: str, documents: Callable[[str], Mapping[str, bytes]]) -> list[Calculator]:
    from ullage.quota.aaq.sidecars import wait_for_sidecars

    return list(wait_for_sidecars(Path(folder), 1, _COLLECT_SECONDS, documents))
