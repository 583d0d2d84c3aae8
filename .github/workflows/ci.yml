name: ci
on:
  pull_request:
  push:
    branches: [main]
  workflow_call:
    inputs:
      part: { type: string, default: "" }
permissions:
  contents: read
jobs:
  check:
    if: vars.SHARED_REPOSITORY != ''
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with: { path: main, persist-credentials: false }
      # Other people's definitions and schemas; see docs/testing.md.
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.SHARED_REPOSITORY }}
          path: shared
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      # The tests want Debian, root and a Docker daemon of their own. A control group that holds processes can't lend its controllers.
      - env:
          PART: ${{ inputs.part }}
        run: |
          docker run --rm --interactive --privileged --volume /tmp --volume "$PWD:/src" --workdir /src/main --env PART \
            --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro" golang:1.26-bookworm bash -e <<'SCRIPT'
          mkdir /sys/fs/cgroup/ci
          echo $$ >/sys/fs/cgroup/ci/cgroup.procs
          echo '+cpu +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
          git config --system safe.directory /src/main
          .ci/run "$PART" </dev/null
          SCRIPT
  # A pull request from a fork gets no variables, so it runs the tests that need no more than the runner has.
  partial:
    if: vars.SHARED_REPOSITORY == ''
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26" }
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: go vet ./... && CI=false go test -tags full -timeout 30m ./...
