apiVersion: simon/v1alpha1
kind: Config
spec:
  cluster: {customConfig: cluster.yaml}
