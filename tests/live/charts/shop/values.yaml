minReplicas: 2
databaseReplicas: 1
podAnnotations: {}
