"""The kinds of Katalyst, which offers the unused resources of nodes to low-priority pods."""

from ullage.katalyst.decode import (
    decode_config_target,
    decode_custom_node_resource,
    decode_node_config,
    decode_qos_config,
)
from ullage.model.kind import Kind
from ullage.sources.kinds import DAEMON_SET, NODE, POD

_WITHOUT_CONFIGS = "Settings that Katalyst's agent gets from an AdminQoSConfiguration are not shown"

CUSTOM_NODE_RESOURCE = Kind(
    "CustomNodeResource",
    group="node.katalyst.kubewharf.io",
    versions=("v1alpha1",),
    plural="customnoderesources",
    decode=decode_custom_node_resource,
    namespaced=False,
    load_first=True,
    if_missing="Room that Katalyst reclaims is not shown",
)
ADMIN_QOS_CONFIGURATION = Kind(
    "AdminQoSConfiguration",
    group="config.katalyst.kubewharf.io",
    versions=("v1alpha1",),
    plural="adminqosconfigurations",
    decode=decode_qos_config,
    if_missing=_WITHOUT_CONFIGS,
)
CUSTOM_NODE_CONFIG = Kind(
    "CustomNodeConfig",
    group="config.katalyst.kubewharf.io",
    versions=("v1alpha1",),
    plural="customnodeconfigs",
    decode=decode_node_config,
    namespaced=False,
    if_missing=_WITHOUT_CONFIGS,
)
KATALYST_CUSTOM_CONFIG = Kind(
    "KatalystCustomConfig",
    group="config.katalyst.kubewharf.io",
    versions=("v1alpha1",),
    plural="katalystcustomconfigs",
    decode=decode_config_target,
    if_missing=_WITHOUT_CONFIGS,
)

ROOM_KINDS = (NODE, POD, CUSTOM_NODE_RESOURCE)
"""What is needed to compute the free room on nodes."""
AGENT_KINDS = (DAEMON_SET, ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG, KATALYST_CUSTOM_CONFIG)
"""What is needed to know the settings of Katalyst's agent."""
KINDS = (CUSTOM_NODE_RESOURCE, ADMIN_QOS_CONFIGURATION, CUSTOM_NODE_CONFIG, KATALYST_CUSTOM_CONFIG)
