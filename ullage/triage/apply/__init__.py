"""What `kubectl apply` and the controllers make of a manifest, before any pod is created.

`why --manifest` and the what-ifs both start from here, so they agree on how many pods and claims there are.
"""
