# One namespace's pods, quotas and throttles, and what holds them back there. Nodes and free room stay unknown.
#   kubectl apply -n NAMESPACE -f rbac/namespace.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: ullage}
rules:
  - apiGroups: [""]
    verbs: [list, watch]
    resources: [pods, resourcequotas, limitranges, services, persistentvolumeclaims, events]
  - apiGroups: [schedule.k8s.everpeace.github.com]
    verbs: [list, watch]
    resources: [throttles]
  - apiGroups: [aaq.kubevirt.io]
    verbs: [list, watch]
    resources: [applicationawareresourcequotas, applicationawareappliedclusterresourcequotas]
  - apiGroups: [kubevirt.io]
    verbs: [list, watch]
    resources: [kubevirts, virtualmachineinstances, virtualmachineinstancemigrations]
  - apiGroups: [apps]
    verbs: [list, watch]
    resources: [replicasets, statefulsets, daemonsets, deployments]
  - apiGroups: [batch]
    verbs: [list, watch]
    resources: [jobs]
  - apiGroups: [policy]
    verbs: [list, watch]
    resources: [poddisruptionbudgets]
  - apiGroups: [autoscaling]
    verbs: [list, watch]
    resources: [horizontalpodautoscalers]
  - apiGroups: [autoscaling.k8s.io]
    verbs: [list, watch]
    resources: [verticalpodautoscalers]
  - apiGroups: [config.katalyst.kubewharf.io]
    verbs: [list, watch]
    resources: [adminqosconfigurations, katalystcustomconfigs]
  - apiGroups: [metrics.k8s.io]
    verbs: [list]
    resources: [pods]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: ullage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: ullage}
subjects: [{kind: Group, name: ullage-readers}]
