name: ci
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with: { path: main, persist-credentials: false }
      # Other people's definitions and schemas; see docs/testing.md.
      - run: '[ -n "$SHARED" ] || { echo "::error::set the variable SHARED_REPOSITORY; see docs/testing.md"; exit 1; }'
        env:
          SHARED: ${{ vars.SHARED_REPOSITORY }}
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.SHARED_REPOSITORY }}
          path: shared
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # The tests want Debian, root and a Docker daemon of their own.
      - run: >-
          docker run --rm --privileged --volume /tmp --volume "$PWD:/src" --workdir /src/main
          --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro"
          golang:1.26-bookworm sh -c 'git config --system safe.directory /src/main && .ci/run'
