"""Usage, CPU throttling and Caelus's room, from Prometheus or anything that speaks its API."""
