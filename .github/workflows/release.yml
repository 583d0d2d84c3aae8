name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  check:
    uses: ./.github/workflows/ci.yml
  packages:
    uses: ./.github/workflows/packages.yml
  # This job can sign, so its actions are pinned.
  release:
    needs: [check, packages]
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
      - run: go install github.com/goreleaser/goreleaser/v2@v2.11.2
      - name: Build twice, and compare
        env:
          MCPCAGE_REPOSITORY_URL: ${{ github.server_url }}/${{ github.repository }}
        run: |
          .ci/release "$RUNNER_TEMP/dist"
          GOCACHE="$RUNNER_TEMP/cache" .ci/release "$RUNNER_TEMP/again"
          diff -r "$RUNNER_TEMP/dist" "$RUNNER_TEMP/again"
      - uses: actions/attest-build-provenance@96278af6caaf10aea03fd8d33a09a777ca52d62f # v3.2.0
        with:
          subject-checksums: ${{ runner.temp }}/dist/SHA256SUMS
      # Installed from a file, the npm launcher would fetch its platform packages from whoever has those names.
      - run: rm "$RUNNER_TEMP/dist/mcpcage-${GITHUB_REF_NAME#v}.tgz"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "Built with $(go env GOVERSION)." "$RUNNER_TEMP"/dist/*
        env:
          GH_TOKEN: ${{ github.token }}
