"""Registers dynamic resource allocation."""

from ullage.devices.kinds import DEVICE_CLASS
from ullage.devices.plugin import PLUGIN
from ullage.registry import Feature

DEVICES = Feature("Devices", kinds=[DEVICE_CLASS], scheduler_plugins=[PLUGIN])
