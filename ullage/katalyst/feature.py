"""What this folder registers with the library."""

from ullage.katalyst.kinds import KINDS
from ullage.registry import Feature

KATALYST = Feature("Katalyst", kinds=KINDS)
