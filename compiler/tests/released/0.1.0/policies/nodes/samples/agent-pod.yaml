apiVersion: v1
kind: Pod
metadata:
  generateName: node-agent-
  namespace: monitoring
  labels:
    app: node-agent
  ownerReferences:
    - apiVersion: apps/v1
      kind: DaemonSet
      name: node-agent
      uid: 7d1c3f0e-5b2a-4c8e-9f41-0a6b2d3e4f50
      controller: true
      blockOwnerDeletion: true
spec:
  hostNetwork: true
  dnsPolicy: ClusterFirstWithHostNet
  containers:
    - name: agent
      image: example.com/monitoring/agent:7.60.0
      ports:
        - containerPort: 8125
          protocol: UDP
