apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: always-pull}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {excludedNamespaces: [kube-*], labelSelector: {matchLabels: {case: glob}}}
  location: "spec.containers[name: *].imagePullPolicy"
  parameters: {assign: {value: Always}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: sidecar}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {namespaces: [mesh]}
  location: "spec.containers[name: proxy]"
  parameters: {assign: {value: {name: proxy, image: "proxy:2", imagePullPolicy: Always}}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: unprivileged}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: tested-*}
  location: "spec.containers[name: app].securityContext.privileged"
  parameters:
    assign: {value: false}
    pathTests:
      - {subPath: "spec.containers[name: app]", condition: MustExist}
      - {subPath: "spec.containers[name: app].securityContext.privileged", condition: MustNotExist}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: Assign
metadata: {name: keyed-variable}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [gold]}]}}
  location: "spec.containers[name: *].env[name: NAMESPACE].value"
  parameters: {assign: {fromMetadata: {field: namespace}}}
