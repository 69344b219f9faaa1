apiVersion: apps/v1
kind: Deployment
metadata: {name: new}
spec:
  replicas: 3
  selector: {matchLabels: {app: new}}
  template:
    metadata: {labels: {app: new}}
    spec:
      containers:
        - {name: app, image: pause, resources: {requests: {cpu: 500m, memory: 1Gi}}}
