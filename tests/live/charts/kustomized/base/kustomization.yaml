resources: [rollout.yaml]
configMapGenerator:
  - name: settings
    literals: [colour=blue]
