apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: team}
policies: [policy.yaml]
resources: [resources.yaml]
results:
  - {policy: team, rule: label, kind: ConfigMap, resources: [bare], patchedResources: patched.yaml, result: pass}
  - {policy: team, rule: label, kind: ConfigMap, resources: [owned], result: skip}
