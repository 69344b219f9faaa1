"""A live cluster: its kubeconfig, credentials, lists and watches."""
