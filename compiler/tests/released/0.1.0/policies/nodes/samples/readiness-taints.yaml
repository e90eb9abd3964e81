apiVersion: v1
kind: ConfigMap
metadata:
  name: readiness-taints
  namespace: nrr-system
data:
  taint-keys: readiness.k8s.io/network-ready, readiness.k8s.io/storage-ready
