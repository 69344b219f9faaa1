"""The API server's admission plugins that depend on how a cluster is set up.

They are ExtendedResourceToleration and PodNodeSelector, which managed clusters turn on, and Pod Security.
"""
