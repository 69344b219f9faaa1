"""Talks to the Kubernetes API server: the kubeconfig, credentials, requests, lists and watches."""
