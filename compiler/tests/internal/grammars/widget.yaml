apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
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
                free: {x-kubernetes-preserve-unknown-fields: true}
                template: {type: object, x-kubernetes-preserve-unknown-fields: true}
                size: {type: integer}
                mode: {type: string, default: auto}
                note: {type: string, nullable: true}
                ready: {type: boolean}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                numbers: {type: array, items: {type: integer}}
                grid: {type: array, items: {type: array, items: {type: integer}}}
                settings: {type: object, additionalProperties: {type: string}}
                sealed: {type: object, additionalProperties: {type: string}, x-kubernetes-map-type: atomic}
                groups: {type: object, additionalProperties: {type: array, items: {type: string}}}
                parts:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: {type: string}
                      weight: {type: integer, default: 1}
                      words: {type: array, items: {type: string}}
                      inner:
                        type: object
                        properties:
                          text: {type: string}
                          more: {type: object, additionalProperties: {type: string}}
