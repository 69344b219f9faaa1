"""The simulated cluster behind `ullage --demo`. Its objects are ordinary manifests, decoded like a real cluster's."""
