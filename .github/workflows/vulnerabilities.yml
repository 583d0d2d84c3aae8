name: vulnerabilities
on:
  pull_request:
    paths: [go.mod, go.sum]
  schedule:
    - cron: "41 5 * * *"
permissions:
  contents: read
jobs:
  govulncheck:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26", check-latest: true }
      - run: go run golang.org/x/vuln/cmd/govulncheck@latest ./...
