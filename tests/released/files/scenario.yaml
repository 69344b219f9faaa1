version: 1
changes:
- add: web.yaml
- requests: Deployment/shop/web/app:cpu=500m,memory=2Gi
- scale: Deployment/shop/web=2
- drain: cordoned
- lose: down
- add-nodes: n1=1
- add-nodes: general=auto
  enabled: false
- quota: shop/compute:pods=60
- throttle: batch/tiny:cpu=4
- clock: 6h
- max-copies: Deployment/shop/web
- survive: zone
