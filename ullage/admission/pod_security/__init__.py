"""The PodSecurity admission plugin, which enforces the Pod Security Standards."""
