"""The page and the command that show how Katalyst or Caelus divides a node between ordinary and low-priority pods."""
