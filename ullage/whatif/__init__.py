"""Changes to a fork of the cluster, and what would come of them."""
