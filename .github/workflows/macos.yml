# This has not been run yet; see docs/macos.md. GitHub's Macs have no Docker, so it covers only Seatbelt.
name: macos
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  seatbelt:
    runs-on: macos-latest
    timeout-minutes: 30
    env:
      CGO_ENABLED: "0"
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26" }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - run: go build -o "$RUNNER_TEMP/mcpcage" ./cmd/mcpcage && .ci/macos "$RUNNER_TEMP/mcpcage"
      # The default temporary folder lies behind a symlink, which the tests don't expect.
      - if: ${{ !cancelled() }}
        run: TMPDIR=/private/tmp go test ./lockfile/... ./monitor/... ./render/... ./sandbox/seatbelt/... ./sandbox/egress ./sandbox/internal/guarded
