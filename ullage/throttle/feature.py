"""What this folder registers with the library."""

from ullage.registry import Feature
from ullage.throttle.controller import write_throttle_statuses
from ullage.throttle.kinds import KINDS

THROTTLES = Feature("Throttles", kinds=KINDS, write_statuses=write_throttle_statuses)
