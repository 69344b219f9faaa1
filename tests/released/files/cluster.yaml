# A small cluster in which something waits for each reason, and each kind of placement rule is used.
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Node
    metadata: {name: n1, labels: {kubernetes.io/hostname: n1, topology.kubernetes.io/zone: a, pool: general}}
    status: &size
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
      conditions: [{type: Ready, status: "True"}]
      images: [{names: [pause], sizeBytes: 1000}]
  - apiVersion: v1
    kind: Node
    metadata: {name: n2, labels: {kubernetes.io/hostname: n2, topology.kubernetes.io/zone: b, pool: general}}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: tainted, labels: {kubernetes.io/hostname: tainted}}
    spec: {taints: [{key: special, effect: NoSchedule}]}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: cordoned}
    spec: {unschedulable: true}
    status: *size
  - apiVersion: v1
    kind: Node
    metadata: {name: down}
    spec: {taints: [{key: node.kubernetes.io/not-ready, effect: NoSchedule}]}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "110"}, conditions: [{type: Ready, status: "False"}]}
  - apiVersion: v1
    kind: Node
    metadata: {name: full}
    status: {allocatable: {cpu: "4", memory: 16Gi, pods: "0"}, conditions: [{type: Ready, status: "True"}]}
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: ml, labels: {application-aware-quota/enable-gating: ""}}}
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {namespace: shop, name: web}
    spec:
      replicas: 1
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers: &one-core [{name: app, image: pause, resources: {requests: {cpu: "1", memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata:
      namespace: shop
      name: web-abc-1
      labels: {app: web, pod-template-hash: abc}
      ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-abc, controller: true}]
    spec: {nodeName: n1, containers: *one-core}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: bare}
    spec:
      nodeName: n1
      containers: &two-cores [{name: app, image: pause, resources: {requests: {cpu: "2", memory: 1Gi}}}]
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: starting}
    spec: {nodeName: n2, containers: *two-cores}
    status:
      phase: Pending
      containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff, message: no such image}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: urgent}
    spec:
      priority: 1000
      containers: [{name: app, image: pause, resources: {requests: {cpu: "3", memory: 1Gi}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: choosy, labels: {app: choosy}}
    spec:
      containers: [{name: app, image: pause, ports: [{containerPort: 80, hostPort: 80}]}]
      tolerations: [{key: other, operator: Exists}]
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: choosy}}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: In, values: [general]}]}]
          preferredDuringSchedulingIgnoredDuringExecution:
            - {weight: 1, preference: {matchExpressions: [{key: pool, operator: Exists}]}}
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: choosy}}}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: shop, name: foreign}
    spec: {schedulerName: unheard-of, containers: [{name: app, image: pause}]}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: ml, name: gated}
    spec: {schedulingGates: [{name: ApplicationAwareQuotaGate}], containers: *two-cores}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: ml, name: released}
    spec:
      schedulingGates: [{name: ApplicationAwareQuotaGate}]
      containers: [{name: app, image: pause, resources: {requests: {cpu: 100m}}}]
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: batch, name: running}
    spec: {nodeName: tainted, schedulerName: second, containers: *one-core}
    status: {phase: Running}
  - apiVersion: v1
    kind: Pod
    metadata: {namespace: batch, name: held}
    spec: {schedulerName: second, containers: *two-cores}
  - apiVersion: schedule.k8s.everpeace.github.com/v1alpha1
    kind: Throttle
    metadata: {namespace: batch, name: passes}
    spec: &throttle
      throttlerName: kube-throttler
      selector: {selectorTerms: [{podSelector: {}}]}
      threshold: {resourceRequests: {cpu: "9"}}
  - apiVersion: schedule.k8s.everpeace.github.com/v1alpha1
    kind: Throttle
    metadata: {namespace: batch, name: short}
    spec: {<<: *throttle, threshold: {resourceRequests: {cpu: "2"}}}
  - apiVersion: schedule.k8s.everpeace.github.com/v1alpha1
    kind: Throttle
    metadata: {namespace: batch, name: reached}
    spec: {<<: *throttle, threshold: {resourceCounts: {pod: 1}}}
  - apiVersion: schedule.k8s.everpeace.github.com/v1alpha1
    kind: Throttle
    metadata: {namespace: batch, name: tiny}
    spec: {<<: *throttle, threshold: {resourceRequests: {cpu: 1500m}}}
  - {apiVersion: v1, kind: ResourceQuota, metadata: {namespace: shop, name: compute}, spec: {hard: {pods: "50"}}}
  - apiVersion: aaq.kubevirt.io/v1alpha1
    kind: ApplicationAwareResourceQuota
    metadata: {namespace: ml, name: cores}
    spec: {hard: {requests.cpu: "1"}}
  - apiVersion: v1
    kind: LimitRange
    metadata: {namespace: ml, name: bounds}
    spec: {limits: [{type: Container, max: {cpu: "8"}}]}
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata: {namespace: shop, name: web}
    spec: {minAvailable: 1, selector: {matchLabels: {app: web}}}
