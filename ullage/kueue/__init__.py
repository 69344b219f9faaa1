"""Kueue, the job queue. Its quotas are not modelled: Ullage quotes what Kueue has decided, and predicts nothing."""
