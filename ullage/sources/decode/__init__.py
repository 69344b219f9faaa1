"""Decoders for Kubernetes' own kinds. Each turns the API's JSON into a small record with only the fields needed."""
