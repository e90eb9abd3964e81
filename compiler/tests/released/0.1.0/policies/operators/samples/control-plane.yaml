apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: CK8sControlPlane
metadata:
  name: edge-control-plane
  namespace: clusters
spec:
  replicas: 3
  version: v1.32.1
  machineTemplate:
    infrastructureTemplate:
      apiVersion: infrastructure.cluster.x-k8s.io/v1beta1
      kind: DockerMachineTemplate
      name: edge-control-plane
  spec:
    initConfig:
      annotations:
        k8sd/v1alpha1/csrsigning/auto-approve: "true"
