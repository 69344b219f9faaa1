"""Checks, replays, tunes and applies the settings of Katalyst's headroom reporter.

Katalyst lends a node's idle CPU and memory to low-priority pods. Its agent measures that spare capacity (the raw
headroom) at regular ticks, and its reporter smooths the measurements into the amount that the node offers (the report).
A report below the raw headroom wastes room and one above it over-promises, so this package replays past headroom under
other settings to find a better balance.
"""
