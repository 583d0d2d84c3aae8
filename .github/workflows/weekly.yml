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
