name: windows
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  # These runners can't run Linux containers, so this job builds no cage.
  native:
    runs-on: windows-latest
    timeout-minutes: 20
    defaults:
      run: { shell: bash }
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-go@v6
        with: { go-version: "1.26" }
      - run: grep -v '^#' e2e/testdata/windows-packages.list | xargs go test
      - run: go install ./cmd/mcpcage ./e2e/hostile-server
      - name: Lock, serve and verify a server
        working-directory: ${{ runner.temp }}
        env: { MCPCAGE_OSV: "off" }
        run: |
          mkdir -p project/mode && cd project
          mcpcage lock --yes --no-sandbox --name notes -- hostile-server mode
          mcpcage verify
          echo '{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"ci","version":"1"}}}' |
            mcpcage proxy | grep serverInfo
          echo 'pull description' >mode/current
          status=0
          mcpcage verify || status=$?
          test "$status" = 1
          mcpcage audit verify
          mcpcage lock --yes --no-sandbox --name memory -- cmd //c npx -y @modelcontextprotocol/server-memory
  wine:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          docker run --rm --privileged --volume /tmp --volume "$PWD:/src" --workdir /src \
            --volume "$(command -v micromamba):/usr/local/bin/micromamba:ro" golang:1.26-bookworm .ci/wine
