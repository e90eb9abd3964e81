apiVersion: mutations.gatekeeper.sh/v1
kind: AssignImage
metadata: {name: mirror}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: mirrored}
  location: "spec.containers[name: *].image"
  parameters: {assignDomain: mirror.example.com}
---
apiVersion: mutations.gatekeeper.sh/v1
kind: AssignImage
metadata: {name: pin}
spec:
  applyTo: [{groups: [""], versions: [v1], kinds: [Pod]}]
  match: {name: pinned}
  location: "spec.containers[name: app].image"
  parameters: {assignPath: team/app, assignTag: ":v2"}
