version: 1
theme: light
ascii: true
mouse: false
columns:
  nodes: {hide: [alloc, Mem used, Pods, GPU req, Disk, ↺ Reclaim, limit, standing], labels: [topology.kubernetes.io/zone]}
  pods: {hide: [state, cpu req, cpu used, of req, mem req, mem used, gpu req, age]}
  throttles: {hide: [resource, used, threshold, full, status]}
  pending: {hide: [kind, pods, for, state, why]}
contexts:
  demo:
    theme: terminal
    columns:
      quotas: {hide: [kind, resource, used, hard, full, note]}
  prod:
    prometheus:
      url: http://127.0.0.1:1/prometheus
      matcher: cluster="prod"
      tokenFile: token
      headers: {X-Scope-OrgID: platform}
      ca: ca.pem
      timeout: 5
