name: policies
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        environment: [staging, prod]
    steps:
      - uses: actions/checkout@v4
      - name: Install admitc
        # Set both as repository variables, so that everyone compiles with the same release.
        run: cargo install --locked --git "$REPOSITORY" --rev "$REVISION"
        env:
          REPOSITORY: ${{ vars.ADMITC_REPOSITORY }}
          REVISION: ${{ vars.ADMITC_REVISION }}
      - run: admitc fmt --check policies
      - run: admitc test policies --env ${{ matrix.environment }} --min-coverage 100 -o github
      - run: admitc compile policies --env ${{ matrix.environment }} --out deploy/${{ matrix.environment }} --format kustomize --check
