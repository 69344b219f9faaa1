"""The path from a manifest to a node, and the interfaces through which features take part in it."""
