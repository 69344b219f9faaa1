from dataclasses import dataclass

from ullage.quota.admission import Outcome
from ullage.quota.checks import Refusal
from ullage.throttle.plugin import Check, Verdict


@dataclass(frozen=True)
class Explanation:
    subject: str
    admission: Outcome | None
    """None if what decides it can't be read."""
    refusal: Refusal | None = None
    checks: tuple[Check, ...] = ()
    node: str = ""
    replicas: int = 1
    passing: int | None = None
    """For a manifest: how many of its pods would get through before one is stopped."""
    crowded_out: str = ""
    """What would stop it once the objects before it in the manifest are created too."""
    caveats: tuple[str, ...] = ()
    not_evaluated: tuple[str, ...] = ()

    @property
    def holding(self) -> list[Check]:
        return [check for check in self.checks if check.verdict is not Verdict.PASSES]

    @property
    def blocked(self) -> bool:
        return self.admission in (Outcome.FORBIDDEN, Outcome.GATED) or bool(self.holding)

    @property
    def cause(self) -> str:
        held = (f"throttle {check.throttle.key}: {check.cause}" for check in self.holding)
        return "; ".join([*([self.refusal.message] if self.refusal else []), *held])
