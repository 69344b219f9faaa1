"""The rule by which `why`, `--manifest`, fixes and what-ifs choose between yes, no and "can't tell"."""

from collections.abc import Collection


def decide(*, is_stopped: bool, not_evaluated: Collection[str]) -> bool | None:
    """Return False if something known stops the pods, None if something that was not evaluated could, else True.

    `is_stopped` must hold whatever the truth about `not_evaluated` is. So a filter that may be wrong either way does
    not count as stopping a pod: see `FilterCoverage.is_trusted`.
    """
    if is_stopped:
        return False
    return None if not_evaluated else True
