"""The lines of `ullage doctor` that say which admission plugins Ullage takes the API server to run, and why."""

from collections.abc import Iterator

from ullage.admission.detection import setting_hint
from ullage.admission.extended_resources import ExtendedResourceTolerationCheck
from ullage.admission.node_selector import PodNodeSelectorCheck
from ullage.admission.pod_security.pod_check import PodSecurityCheck
from ullage.admission.pod_security.policy import enforced_policy
from ullage.admission.tolerations import PodTolerationRestrictionCheck
from ullage.framework.evaluation import Evaluation
from ullage.model.unread import why_unread
from ullage.model.wording import join_some, pluralize
from ullage.sources.doctor.checks import ASSUMPTIONS, DoctorCheck
from ullage.sources.kinds import NAMESPACE


def admission_doctor_checks(evaluation: Evaluation) -> Iterator[DoctorCheck]:
    """Yield a check for each plugin. An assumption is not a failure, so none of them needs attention."""
    for plugin in (ExtendedResourceTolerationCheck, PodNodeSelectorCheck, PodTolerationRestrictionCheck):
        runs, basis = plugin.detect(evaluation)
        if runs is None:
            cost = f"Where it decides an answer, Ullage can't tell. {setting_hint(plugin.name)}"
            yield DoctorCheck(ASSUMPTIONS, plugin.name, "absent", f"not known: {basis}", cost)
        else:
            yield DoctorCheck(ASSUMPTIONS, plugin.name, "ok", f"{'on' if runs else 'off'}, because {basis}")
    yield _pod_security_check(evaluation)


def _pod_security_check(evaluation: Evaluation) -> DoctorCheck:
    control_plane = evaluation.assumptions.control_plane
    name = PodSecurityCheck.name
    if control_plane.admission_plugins.pod_security is False:
        return DoctorCheck(ASSUMPTIONS, name, "ok", "off, because the settings say so")
    snapshot = evaluation.snapshot
    if not snapshot.namespaces or any(why_unread(snapshot, [NAMESPACE])):
        return DoctorCheck(ASSUMPTIONS, name, "absent", "the levels of the namespaces are not known")
    settings = control_plane.pod_security
    enforcing = sorted(
        namespace.name
        for namespace in snapshot.namespaces.values()
        if namespace.name not in settings.exempt_namespaces
        and enforced_policy(namespace.labels, settings.enforce).level != "privileged"
    )
    if not enforcing:
        return DoctorCheck(ASSUMPTIONS, name, "ok", "no namespace enforces a level")
    detail = f"enforced in {pluralize(len(enforcing), 'namespace')}: {join_some(enforcing)}"
    return DoctorCheck(ASSUMPTIONS, name, "ok", detail)
