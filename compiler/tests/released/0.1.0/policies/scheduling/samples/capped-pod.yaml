apiVersion: v1
kind: Pod
metadata:
  generateName: build-
  namespace: ci
  labels:
    scheduling.example.com/capped: "true"
spec:
  restartPolicy: Never
  containers:
    - name: build
      image: example.com/ci/builder:2.4
      resources:
        requests:
          cpu: "2"
        limits:
          memory: 4Gi
    - name: logs
      image: example.com/ci/log-shipper:1.1
