"""A seeded, moving cluster. It writes ordinary manifests, which reach the store as a real cluster's do."""
