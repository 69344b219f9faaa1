# Each of these reaches further, so each is kept to one namespace. Keep those that you want, and set their names.

# Prometheus through the API server, as --prometheus service/monitoring/prometheus-operated:9090 or by discovery.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ullage-prometheus, namespace: monitoring}
rules:
  - apiGroups: [""]
    verbs: [get]
    resources: [services/proxy]
    resourceNames: ["prometheus-operated:9090"]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ullage-prometheus, namespace: monitoring}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ullage-prometheus}
subjects: [{kind: Group, name: ullage-readers}]
---
# kube-throttler's name and scheduler, from its configuration.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ullage-throttler, namespace: kube-throttler}
rules:
  - apiGroups: [""]
    verbs: [list]
    resources: [configmaps]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ullage-throttler, namespace: kube-throttler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ullage-throttler}
subjects: [{kind: Group, name: ullage-readers}]
---
# The raw headroom in the log of Katalyst's agent, for the Reporter's replay.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ullage-katalyst-log, namespace: katalyst-system}
rules:
  - apiGroups: [""]
    verbs: [get]
    resources: [pods/log]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ullage-katalyst-log, namespace: katalyst-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ullage-katalyst-log}
subjects: [{kind: Group, name: ullage-readers}]
---
# `reporter apply` and `undo`. Whoever may patch the agent can run anything on every node, hence another group.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ullage-katalyst-write, namespace: katalyst-system}
rules:
  - apiGroups: [apps]
    verbs: [get, patch]
    resources: [daemonsets]
    resourceNames: [katalyst-agent]
  # `reporter apply --node`, for dynamic settings.
  - apiGroups: [config.katalyst.kubewharf.io]
    verbs: [get, create]
    resources: [adminqosconfigurations]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ullage-katalyst-write, namespace: katalyst-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ullage-katalyst-write}
subjects: [{kind: Group, name: ullage-tuners}]
