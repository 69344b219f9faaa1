"""The dumps that tools make of a cluster: how to recognize each, which files to read, and what it leaves out."""
