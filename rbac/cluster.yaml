# All that Ullage reads across a cluster, for the group ullage-readers. It grants no Secrets and no ConfigMaps.
#   kubectl apply -f rbac/cluster.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: ullage}
rules:
  - apiGroups: [""]
    verbs: [list, watch]
    resources:
      - pods
      - nodes
      - resourcequotas
      - namespaces
      - limitranges
      - services
      - persistentvolumeclaims
      - persistentvolumes
      - events
  - apiGroups: [schedule.k8s.everpeace.github.com]
    verbs: [list, watch]
    resources: [throttles, clusterthrottles]
  - apiGroups: [aaq.kubevirt.io]
    verbs: [list, watch]
    resources:
      - applicationawareresourcequotas
      - applicationawareclusterresourcequotas
      - applicationawareappliedclusterresourcequotas
      - aaqs
  - apiGroups: [node.katalyst.kubewharf.io]
    verbs: [list, watch]
    resources: [customnoderesources]
  - apiGroups: [scheduling.k8s.io]
    verbs: [list, watch]
    resources: [priorityclasses]
  - apiGroups: [node.k8s.io]
    verbs: [list, watch]
    resources: [runtimeclasses]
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
  - apiGroups: [storage.k8s.io]
    verbs: [list, watch]
    resources: [storageclasses, csidrivers]
  - apiGroups: [config.katalyst.kubewharf.io]
    verbs: [list, watch]
    resources: [adminqosconfigurations, customnodeconfigs, katalystcustomconfigs]
  - apiGroups: [metrics.k8s.io]
    verbs: [list]
    resources: [nodes, pods]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: ullage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: ullage}
subjects: [{kind: Group, name: ullage-readers}]
