"""Registers the findings about nodes."""

from ullage.headroom.findings import node_findings
from ullage.registry import Feature

HEADROOM = Feature("Headroom", findings=node_findings)
