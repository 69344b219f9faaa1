"""The Throttles pane, the page of a throttle, and `ullage throttles`."""
