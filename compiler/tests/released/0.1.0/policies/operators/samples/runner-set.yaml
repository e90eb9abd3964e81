apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: linux-runners
  namespace: arc-runners
  annotations:
    prometheus.io/scrape: "true"
    example.com/owner: ci
    kubectl.kubernetes.io/last-applied-configuration: "{}"
spec:
  githubConfigUrl: https://git.example.com/acme
  githubConfigSecret: github-app
  maxRunners: 20
  template:
    spec:
      containers:
        - name: runner
          image: example.com/actions/runner:2.321.0
