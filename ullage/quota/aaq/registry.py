"""AAQ's list of calculators. A calculator says what a pod that it recognizes should be charged."""

from collections.abc import Collection, Iterable

from ullage.errors import log_exception
from ullage.model.assumptions import Calculator
from ullage.model.pod import Pod
from ullage.model.record import Record
from ullage.model.resources import Amounts, total

MAX_ATTEMPTS = 10
"""How many times AAQ calls a calculator that keeps failing."""
DEFAULT_CALCULATOR = "kubernetes"
"""The name that is shown when no calculator handles a pod, and it pays what a ResourceQuota would charge."""


class NotALauncherError(Exception):
    """A pod is owned by a virtual machine, but is not one of its launchers.

    AAQ's own calculator fails in the same way and then uses the default charge, so this is not reported as an error.
    """


class Charge(Record, frozen=True):
    """What AAQ charges for one pod, and which calculators decided it."""

    amounts: Amounts
    calculators: tuple[str, ...] = (DEFAULT_CALCULATOR,)
    """The names of the calculators that handled the pod. It is empty for a gated pod, which pays nothing."""
    errors: tuple[str, ...] = ()
    """The calculators' failures. The cluster's AAQ may not have had them, so its charge may differ."""


class Registry:
    """The calculators that AAQ asks about each pod."""

    def __init__(self, calculators: Iterable[Calculator] = ()) -> None:
        self._calculators = list(calculators)

    def add(self, calculator: Calculator) -> None:
        self._calculators.append(calculator)

    def usage(self, pod: Pod, pods: Collection[Pod]) -> Charge:
        """Return the sum of the answers of all calculators that handle the pod. One that keeps failing is skipped."""
        names = []
        answers = []
        errors = []
        for calculator in self._calculators:
            try:
                amounts = _call_with_retries(calculator, pod, pods)
            except NotALauncherError:
                continue
            except Exception as error:
                log_exception(f"calling the AAQ calculator {calculator.name}", error)
                errors.append(f"calculator {calculator.name} failed: {error}")
                continue
            if amounts is not None:
                names.append(calculator.name)
                answers.append(amounts)
        return Charge(total(answers), tuple(names), tuple(errors))


def _call_with_retries(calculator: Calculator, pod: Pod, pods: Collection[Pod]) -> Amounts | None:
    """Return the calculator's answer. If every attempt fails, raise the error of the last one."""
    attempts_left = MAX_ATTEMPTS
    while True:
        try:
            return calculator(pod, pods)
        except Exception as error:
            attempts_left -= 1
            if not attempts_left or isinstance(error, NotALauncherError):
                raise
