apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: owner}
spec:
  match: {scope: Namespaced, kinds: [{apiGroups: [apps], kinds: [Deployment]}]}
  location: metadata.labels."example.com/owner"
  parameters: {assign: {value: admin}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignMetadata
metadata: {name: home}
spec:
  match: {scope: Namespaced, labelSelector: {matchLabels: {case: any}}}
  location: metadata.annotations.home
  parameters: {assign: {fromMetadata: {field: namespace}}}
