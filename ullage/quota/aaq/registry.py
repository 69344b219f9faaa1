from collections.abc import Collection, Iterable

from ullage.model.assumptions import Calculator
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts, total

MAX_ATTEMPTS = 10
DEFAULT_CALCULATOR = "kubernetes"


class NotALauncherError(Exception):
    """An error that AAQ's own calculator would raise too, so that falling back is the right answer."""


class Charge(Record, frozen=True):
    amounts: Amounts
    calculators: tuple[str, ...] = (DEFAULT_CALCULATOR,)
    """Those that matched. None does for a gated pod, which pays nothing."""
    errors: tuple[str, ...] = ()
    """Failures that the cluster's AAQ may not have had."""


class Registry:
    def __init__(self, calculators: Iterable[Calculator] = ()) -> None:
        self._calculators = list(calculators)

    def add(self, calculator: Calculator) -> None:
        self._calculators.append(calculator)

    def usage(self, pod: Pod, pods: Collection[Pod]) -> Charge:
        """The sum of all that match. A calculator that keeps failing is passed over."""
        matches, errors = [], []
        for calculator in self._calculators:
            for attempt in range(1, MAX_ATTEMPTS + 1):
                try:
                    if (amounts := calculator(pod, pods)) is not None:
                        matches.append((calculator.name, amounts))
                    break
                except NotALauncherError:
                    break
                except Exception as error:
                    if attempt == MAX_ATTEMPTS:
                        errors.append(f"calculator {calculator.name} failed: {error}")
        return Charge(total(amounts for _, amounts in matches), tuple(name for name, _ in matches), tuple(errors))
