"""The API server's admission plugins that depend on how a cluster is set up.

They are Pod Security, and three that managed clusters turn on: ExtendedResourceToleration, PodNodeSelector and
PodTolerationRestriction.
"""
