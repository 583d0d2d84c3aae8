name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  check:
    uses: ./.github/workflows/ci.yml
  # This job can sign, so its actions are pinned.
  release:
    needs: check
    runs-on: ubuntu-latest
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with: { fetch-depth: 0, persist-credentials: false }
      - uses: actions/setup-go@924ae3a1cded613372ab5595356fb5720e22ba16 # v6.5.0
        with: { go-version: "1.26", check-latest: true, cache: false }
      - name: Build twice, and compare
        run: |
          .ci/release "$RUNNER_TEMP/dist"
          git clone --quiet . "$RUNNER_TEMP/clone"
          GOCACHE="$RUNNER_TEMP/cache" "$RUNNER_TEMP/clone/.ci/release" "$RUNNER_TEMP/again"
          diff -r "$RUNNER_TEMP/dist" "$RUNNER_TEMP/again"
      - uses: actions/attest-build-provenance@96278af6caaf10aea03fd8d33a09a777ca52d62f # v3.2.0
        with:
          subject-checksums: ${{ runner.temp }}/dist/SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "Built with $(go env GOVERSION)." "$RUNNER_TEMP"/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
