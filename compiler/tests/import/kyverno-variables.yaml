apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: variables
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
    - name: each
      match: {any: [{resources: {kinds: [Pod]}}]}
      context: [{name: settings, configMap: {name: settings, namespace: platform}}]
      preconditions:
        all: [{key: "{{ request.object.metadata.labels.mode || '' }}", operator: Equals, value: traced}]
      mutate:
        foreach:
          - list: request.object.spec.containers
            patchStrategicMerge:
              spec:
                containers:
                  - name: "{{ element.name }}"
                    env: [{name: TRACE, value: "{{ settings.data.url }}/{{ to_upper(element.name) }}"}]
    - name: patches
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate:
        patchesJson6902: |-
          - {op: add, path: /metadata/annotations/example.com~1home, value: "{{ request.namespace }}"}
          - {op: remove, path: /metadata/labels/temporary}
          - {op: add, path: /spec/ports/-, value: {name: metrics, port: 9090}}
