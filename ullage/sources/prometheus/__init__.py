"""Reads usage, CPU throttling, and the metrics of Caelus and Katalyst from Prometheus or a compatible server."""
