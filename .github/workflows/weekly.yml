name: weekly
on:
  schedule:
    - cron: "23 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        command:
          - .ci/fuzz 5m
          - .ci/mutate
          - sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0 && sudo env PATH="$PATH" .ci/strip-cage
          - go run github.com/rhysd/actionlint/cmd/actionlint@latest
          - go test ./fuzz -run Model -timeout 1h -exchanges 100000 -seed "$GITHUB_RUN_ID"
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod }
      - run: bash -c "$COMMAND"
        env:
          COMMAND: ${{ matrix.command }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: inputs-${{ strategy.job-index }}
          path: "**/testdata/fuzz"
          if-no-files-found: ignore
  # The printed command must give an ordinary user of Ubuntu the built-in runtime, also at an awkward path.
  apparmor:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version-file: go.mod }
      - run: |
          mcpcage="$HOME/my @{tools}/mcpcage"
          CGO_ENABLED=0 go build -o "$mcpcage" ./cmd/mcpcage
          "$mcpcage" doctor --runtime builtin --format json >"$RUNNER_TEMP/before" && exit 1
          jq -er '.self_tests[0].hints[0] | split(", run: ")[1]' "$RUNNER_TEMP/before" >"$RUNNER_TEMP/command"
          sh "$RUNNER_TEMP/command"
          "$mcpcage" doctor --runtime builtin
