name: mcpcage gate
description: Installs mcpcage, summarises what a pull request changes in mcp.lock, and runs mcpcage verify.
# Inputs reach the scripts only as variables, so no input is ever read as shell code.
inputs:
  base:
    description: The commit whose mcp.lock has been reviewed. If it is empty, nothing is compared.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
  args:
    description: More arguments for mcpcage verify, separated by white space. Quotes have no meaning.
    default: --deny-findings
  working-directory:
    description: The folder that has mcp.lock.
    default: .
  install-only:
    description: Set this to true to put mcpcage on PATH and check nothing.
    default: "false"
  archive:
    description: The address of a release's Linux archive. If it is empty, mcpcage is built from this action's commit.
  sha256:
    description: The SHA-256 that the archive must have.
runs:
  using: composite
  steps:
    - if: inputs.archive == ''
      uses: actions/setup-go@924ae3a1cded613372ab5595356fb5720e22ba16 # v6.5.0
      with: { go-version: "1.26", check-latest: true, cache: false }
    - name: Install mcpcage
      shell: bash
      env:
        ARCHIVE: ${{ inputs.archive }}
        SHA256: ${{ inputs.sha256 }}
        REVISION: ${{ github.action_ref }}
      run: |
        fail() { echo "::error::$1"; exit 1; }
        [ "$RUNNER_OS" = Linux ] || fail "this action needs a Linux runner"
        bin=$(mktemp -d "$RUNNER_TEMP/mcpcage.XXXXXX")
        if [ -z "$ARCHIVE$SHA256" ]; then
          # An action's sources come without the git history that Go takes the version from.
          stamp="github.com/mcpcage/mcpcage/cmd/mcpcage/internal/installed.revision=${REVISION//[^A-Za-z0-9._\/-]/}"
          CGO_ENABLED=0 GOOS='' GOARCH='' GOFLAGS='' GOWORK=off \
            go build -C "$GITHUB_ACTION_PATH/../../.." -trimpath -ldflags "-X $stamp" -o "$bin/mcpcage" ./cmd/mcpcage
        else
          [[ -n $ARCHIVE && $SHA256 =~ ^[0-9a-fA-F]{64}$ ]] ||
            fail "archive and sha256 go together; take the 64 digits from the release's SHA256SUMS"
          curl --fail --silent --show-error --location --globoff --retry 3 --output "$bin.tar.gz" --url "$ARCHIVE"
          [ "$(sha256sum <"$bin.tar.gz")" = "${SHA256,,}  -" ] || fail "the archive doesn't have the given SHA-256"
          tar -xzf "$bin.tar.gz" -C "$bin" --strip-components=1 --wildcards '*/mcpcage'
        fi
        "$bin/mcpcage" version
        echo "$bin" >>"$GITHUB_PATH"
    # A partial clone lacks the base's version of each changed file, and a checkout may have kept no credentials to
    # fetch it with. Only git gets the token, and only this step has it.
    - name: Fetch what a partial clone lacks
      if: inputs.install-only != 'true'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        FOLDER: ${{ inputs.working-directory }}
        TOKEN: ${{ github.token }}
      run: |
        cd -P -- "$FOLDER"
        # Left to look for itself, git could take a bare repository that the pull request committed.
        until [ -e .git ] || [ "$PWD" = / ]; do cd ..; done
        [ -n "$BASE" ] && git --git-dir=.git config --get-regexp '^remote\..*\.promisor$' >/dev/null || exit 0
        # shellcheck disable=SC2016
        login='!login() { echo username=x-access-token; echo "password=$TOKEN"; }; login'
        git --git-dir=.git -c credential.helper= -c "credential.$GITHUB_SERVER_URL.helper=$login" \
          diff --shortstat --no-ext-diff --no-textconv --end-of-options "$BASE" HEAD -- >/dev/null ||
          echo "git could not fetch the base's files"
    - name: Check mcp.lock
      if: inputs.install-only != 'true'
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        ARGS: ${{ inputs.args }}
        FOLDER: ${{ inputs.working-directory }}
      run: |
        cd -- "$FOLDER"
        read -r -d '' -a args <<<"$ARGS" || true
        if [ -n "$BASE" ]; then
          mcpcage diff --base="$BASE" --format markdown --full >>"$GITHUB_STEP_SUMMARY"
          args=(--base="$BASE" "${args[@]}")
        fi
        mcpcage verify "${args[@]}"
