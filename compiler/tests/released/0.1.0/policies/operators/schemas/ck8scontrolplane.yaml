# DO NOT APPLY. This is a small part of the real CRD, for checking rules offline.
# In a cluster it would replace the real one, and the server would drop every field that is missing here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ck8scontrolplanes.controlplane.cluster.x-k8s.io
spec:
  group: controlplane.cluster.x-k8s.io
  scope: Namespaced
  names: {kind: CK8sControlPlane, plural: ck8scontrolplanes}
  versions:
    - name: v1beta2
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                replicas: {type: integer}
                version: {type: string}
                machineTemplate: {type: object, x-kubernetes-preserve-unknown-fields: true}
                spec:
                  type: object
                  properties:
                    initConfig:
                      type: object
                      properties:
                        annotations: {type: object, additionalProperties: {type: string}}
