name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  release:
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@v5
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26", check-latest: true, cache: false }
      - name: Build twice, and compare
        run: |
          .ci/release "$RUNNER_TEMP/dist"
          git clone --quiet . "$RUNNER_TEMP/clone"
          GOCACHE="$RUNNER_TEMP/cache" "$RUNNER_TEMP/clone/.ci/release" "$RUNNER_TEMP/again"
          diff -r "$RUNNER_TEMP/dist" "$RUNNER_TEMP/again"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: ${{ runner.temp }}/dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "Built with $(go env GOVERSION)." "$RUNNER_TEMP"/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
