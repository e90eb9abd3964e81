apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: mixed
spec:
  rules:
    - name: fine
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}
    - name: calls
      match: {any: [{resources: {kinds: [Service]}}]}
      context: [{name: nodes, apiCall: {urlPath: /api/v1/nodes}}]
      mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}
    - name: looks-up
      match: {any: [{resources: {kinds: [Pod]}}]}
      context: [{name: data, imageRegistry: {reference: nginx}}]
      mutate: {patchStrategicMerge: {metadata: {labels: {a: b}}}}
    - name: changes-others
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {targets: [{apiVersion: v1, kind: Secret}], patchStrategicMerge: {metadata: {labels: {a: b}}}}
    - name: tells-the-time
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {patchStrategicMerge: {metadata: {annotations: {a: "{{ time_now() }}"}}}}
    - name: grows
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {patchStrategicMerge: {metadata: {annotations: {a: "{{ request.object.metadata.annotations.a }}{{ request.object.metadata.annotations.a }}"}}}}
    - name: misspelt
      match: {any: [{resources: {kinds: [Service]}}]}
      mutate: {patchStrategicMerge: {spec: {tpye: NodePort}}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: external}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  location: "spec.containers[name: *].image"
  parameters: {assign: {externalData: {provider: digests}}}
