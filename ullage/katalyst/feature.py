"""What this folder registers with the library."""

from ullage.katalyst.decode_agent import with_agent
from ullage.katalyst.kinds import KINDS
from ullage.registry import Feature

KATALYST = Feature("Katalyst", kinds=KINDS, extend_daemon_set=with_agent)
