"""Registers attach limits and storage capacity."""

from ullage.registry import Feature
from ullage.volumes import attach_limits, storage_capacity
from ullage.volumes.kinds import CSI_NODE, CSI_STORAGE_CAPACITY, VOLUME_ATTACHMENT

VOLUMES = Feature(
    "Volumes",
    kinds=[CSI_NODE, VOLUME_ATTACHMENT, CSI_STORAGE_CAPACITY],
    scheduler_plugins=[attach_limits.PLUGIN, storage_capacity.PLUGIN],
)
