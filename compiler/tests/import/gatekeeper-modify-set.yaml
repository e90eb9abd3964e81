apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: quiet}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: pruned}
  location: "spec.containers[name: *].args"
  parameters: {operation: prune, values: {fromList: [--verbose]}}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: ModifySet
metadata: {name: tolerant}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: merged}
  location: spec.tolerations
  parameters: {values: {fromList: [{key: spot, operator: Exists}, {key: gpu, operator: Exists}]}}
