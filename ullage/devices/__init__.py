"""Dynamic resource allocation. It is not modelled: this folder finds the pods that it may decide about."""
