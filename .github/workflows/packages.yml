name: packages
on:
  pull_request:
    paths: [.ci/release, .ci/packaging/**, .github/actions/**, cmd/mcpcage/internal/installed/**, e2e/packages*]
  schedule:
    - cron: "41 4 * * 1"
  workflow_call:
permissions:
  contents: read
jobs:
  install:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26" }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - run: go install github.com/goreleaser/goreleaser/v2@v2.11.2
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The runner is thrown away, so its Docker daemon is the tests' own.
      - run: |
          sudo env "PATH=$PATH" CI=true CGO_ENABLED=0 MCPCAGE_TEST_NODE="$(command -v node)" \
            MCPCAGE_TEST_DOCKER_HOST=unix:///var/run/docker.sock go test -tags full,packages -timeout 25m ./e2e -run TestPackage
  # The action as a user has it, on a runner that nothing has prepared.
  action:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: cp mcp.lock.example mcp.lock
      - uses: ./.github/actions/gate
        with: { base: "" }
