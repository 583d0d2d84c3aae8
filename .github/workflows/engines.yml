name: engines
on:
  schedule:
    - cron: "47 4 * * 1"
  workflow_dispatch:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        engine: [podman-root, podman-user, docker-user]
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # As in ci.yml. Tests that need the shared folder or the Python SDK are skipped.
      - env:
          ENGINE: ${{ matrix.engine }}
        run: |
          docker run --rm --interactive --privileged --volume /tmp --volume "$PWD:/src" --workdir /src \
            --env ENGINE golang:1.26-bookworm bash -e <<'SCRIPT'
          mkdir /sys/fs/cgroup/ci
          echo $$ >/sys/fs/cgroup/ci/cgroup.procs
          echo '+cpu +memory +pids' >/sys/fs/cgroup/cgroup.subtree_control
          git config --system safe.directory /src
          apt-get update -q
          apt-get install -y -q --no-install-recommends podman docker.io runc uidmap rootlesskit slirp4netns iproute2 npm
          .ci/engine "$ENGINE" </dev/null
          SCRIPT
