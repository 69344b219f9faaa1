apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-load-test
  annotations:
    helm.sh/hook: test
spec:
  containers:
    - {name: load, image: pause, resources: {requests: {cpu: 64}}}
