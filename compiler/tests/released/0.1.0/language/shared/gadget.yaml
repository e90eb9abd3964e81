apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.example.com}
spec:
  group: example.com
  scope: Cluster
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                max-age: {type: integer}
                ratio: {type: number}
                port: {x-kubernetes-int-or-string: true}
                in: {type: string, nullable: true}
                values: {type: object, x-kubernetes-preserve-unknown-fields: true}
