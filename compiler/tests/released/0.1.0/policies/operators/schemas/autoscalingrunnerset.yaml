# DO NOT APPLY. This is a small part of the real CRD, for checking rules offline.
# In a cluster it would replace the real one, and the server would drop every field that is missing here.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: autoscalingrunnersets.actions.github.com
spec:
  group: actions.github.com
  scope: Namespaced
  names: {kind: AutoscalingRunnerSet, plural: autoscalingrunnersets}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                githubConfigUrl: {type: string}
                githubConfigSecret: {type: string}
                maxRunners: {type: integer}
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                listenerTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        annotations: {type: object, additionalProperties: {type: string}}
                    spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
