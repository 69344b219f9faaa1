namespace: a
resources: [../base]
patches:
  - target: {kind: Rollout}
    patch: '[{"op": "replace", "path": "/spec/replicas", "value": 5}]'
