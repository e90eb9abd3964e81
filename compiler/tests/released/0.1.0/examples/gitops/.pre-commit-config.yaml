repos:
  - repo: local
    hooks:
      - id: admitc-fmt
        name: format rules
        language: system
        entry: admitc fmt
        files: \.admit$
      - id: admitc-staging
        name: compile for staging
        language: system
        entry: admitc compile policies --env staging --out deploy/staging --format kustomize
        files: ^(policies/|admitc\.toml$)
        pass_filenames: false
      - id: admitc-prod
        name: compile for prod
        language: system
        entry: admitc compile policies --env prod --out deploy/prod --format kustomize
        files: ^(policies/|admitc\.toml$)
        pass_filenames: false
