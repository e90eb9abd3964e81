apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: anchors
  annotations:
    policies.kyverno.io/description: Shows each kind of anchor.
spec:
  rules:
    - name: if-absent
      match: {any: [{resources: {kinds: [Service]}}]}
      exclude: {any: [{resources: {namespaces: [kube-system]}}]}
      mutate:
        patchStrategicMerge: {metadata: {labels: {+(team): platform}}}
    - name: conditional
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge: {spec: {containers: [{(image): "*:edge", imagePullPolicy: Always}]}}
    - name: global
      match: {any: [{resources: {kinds: [Pod]}}]}
      mutate:
        patchStrategicMerge:
          spec:
            containers: [{<(image): "private.example.com/*"}]
            imagePullSecrets: [{name: private}]
