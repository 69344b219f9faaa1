"""The Reporter pane and the `ullage reporter` command.

Both let the user check, replay, tune and apply the settings with which Katalyst's agent smooths a node's spare capacity
(its raw headroom) into the room that it offers to low-priority pods (its report).
"""
