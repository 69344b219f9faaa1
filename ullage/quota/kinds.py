"""The kinds of ResourceQuota and of application-aware-quota (AAQ), with KubeVirt's, which AAQ counts."""

from ullage.model.kind import Kind
from ullage.quota.aaq.decode_config import decode_aaq
from ullage.quota.aaq.decode_kubevirt import decode_kubevirt, decode_migration, decode_vmi
from ullage.quota.decode import quota_decoder

_WITHOUT_AAQ = "Application-aware quotas are not shown, and pods are not checked against them"
_WITHOUT_KUBEVIRT = "Virtual machines are left out when Ullage recounts an application-aware quota"

RESOURCE_QUOTA = Kind(
    "ResourceQuota",
    group="",
    versions=("v1",),
    plural="resourcequotas",
    decode=quota_decoder("ResourceQuota"),
    load_first=True,
    applied_with_manifests=True,
    if_missing="Quotas are not shown, and pods are not checked against them",
)
AAQ_QUOTA = Kind(
    "ApplicationAwareResourceQuota",
    group="aaq.kubevirt.io",
    versions=("v1alpha1",),
    plural="applicationawareresourcequotas",
    decode=quota_decoder("ApplicationAwareResourceQuota"),
    load_first=True,
    applied_with_manifests=True,
    if_missing=_WITHOUT_AAQ,
)
AAQ_CLUSTER_QUOTA = Kind(
    "ApplicationAwareClusterResourceQuota",
    group="aaq.kubevirt.io",
    versions=("v1alpha1",),
    plural="applicationawareclusterresourcequotas",
    decode=quota_decoder("ApplicationAwareClusterResourceQuota", namespaced=False),
    namespaced=False,
    load_first=True,
    applied_with_manifests=True,
    if_missing=_WITHOUT_AAQ,
)
AAQ_APPLIED_QUOTA = Kind(
    "ApplicationAwareAppliedClusterResourceQuota",
    group="aaq.kubevirt.io",
    versions=("v1alpha1",),
    plural="applicationawareappliedclusterresourcequotas",
    decode=quota_decoder("ApplicationAwareAppliedClusterResourceQuota"),
    load_first=True,
    applied_with_manifests=True,
    if_missing=_WITHOUT_AAQ,
)
AAQ_CONFIG = Kind(
    "AAQ",
    group="aaq.kubevirt.io",
    versions=("v1alpha1",),
    plural="aaqs",
    decode=decode_aaq,
    namespaced=False,
    if_missing=_WITHOUT_AAQ,
)
KUBEVIRT = Kind(
    "KubeVirt",
    group="kubevirt.io",
    versions=("v1",),
    plural="kubevirts",
    decode=decode_kubevirt,
    if_missing=_WITHOUT_KUBEVIRT,
)
VMI = Kind(
    "VirtualMachineInstance",
    group="kubevirt.io",
    versions=("v1",),
    plural="virtualmachineinstances",
    decode=decode_vmi,
    if_missing=_WITHOUT_KUBEVIRT,
)
VMI_MIGRATION = Kind(
    "VirtualMachineInstanceMigration",
    group="kubevirt.io",
    versions=("v1",),
    plural="virtualmachineinstancemigrations",
    decode=decode_migration,
    if_missing=_WITHOUT_KUBEVIRT,
)

QUOTA_KINDS = (RESOURCE_QUOTA, AAQ_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_APPLIED_QUOTA)
VM_KINDS = (KUBEVIRT, VMI, VMI_MIGRATION)
KINDS = (RESOURCE_QUOTA, AAQ_QUOTA, AAQ_CLUSTER_QUOTA, AAQ_APPLIED_QUOTA, AAQ_CONFIG, KUBEVIRT, VMI, VMI_MIGRATION)
