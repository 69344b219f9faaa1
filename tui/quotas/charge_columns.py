"""The columns of `ullage quotas --charges`: what Kubernetes and application-aware-quota (AAQ) charge for a pod."""

from collections.abc import Iterable

from tui.cli.report import amounts_as_json, in_base_units
from tui.data_column import DataColumn
from ullage.model.resources import Amounts, in_reading_order
from ullage.model.wording import format_amounts
from ullage.quota.ledger import PodCharges

ChargeColumn = DataColumn[PodCharges]

_POD_COUNT_KEYS = ("pods", "count/pods")


def _brief_text(charge: Amounts) -> str:
    """Return a charge without the pod count, which every pod pays, and with `cpu` and `requests.cpu` only once."""
    brief = {}
    for key, amount in charge.items():
        if key not in _POD_COUNT_KEYS and f"requests.{key}" not in charge:
            brief[key.removeprefix("requests.")] = amount
    return format_amounts(brief or charge)


def _aaq_text(charges: PodCharges) -> str:
    if charges.aaq.amounts == charges.kubernetes:
        return "the same"
    return _brief_text(charges.aaq.amounts) or "nothing"


POD = ChargeColumn("pod", lambda charges: charges.pod.key)
CALCULATORS = ChargeColumn(
    "calculators",
    lambda charges: charges.aaq.calculators,
    title="calculator",
    text=lambda charges: " + ".join(charges.aaq.calculators) or "gated",  # AAQ charges nothing for a gated pod.
)
KUBERNETES = ChargeColumn(
    "kubernetes",
    lambda charges: amounts_as_json(charges.kubernetes),
    text=lambda charges: _brief_text(charges.kubernetes),
)
AAQ = ChargeColumn("aaq", lambda charges: amounts_as_json(charges.aaq.amounts), text=_aaq_text)

TABLE = (POD, CALCULATORS, KUBERNETES, AAQ)
JSON = (KUBERNETES, AAQ, CALCULATORS)


def charges_as_csv(pod_charges: Iterable[PodCharges]) -> list[list[object]]:
    """Return the command's CSV, which has a row for each quota key of each pod."""
    rows: list[list[object]] = [[POD.key, "calculator", "resource", KUBERNETES.key, AAQ.key]]
    for charges in pod_charges:
        calculators = CALCULATORS.shown_text(charges)
        for key in in_reading_order({*charges.kubernetes, *charges.aaq.amounts}):
            by_kubernetes = in_base_units(charges.kubernetes.get(key, 0))
            by_aaq = in_base_units(charges.aaq.amounts.get(key, 0))
            rows.append([charges.pod.key, calculators, key, by_kubernetes, by_aaq])
    return rows
