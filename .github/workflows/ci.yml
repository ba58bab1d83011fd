name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 60
    steps:
      - name: Install git, without which the checkout is no repository
        run: apt-get update && apt-get install --yes --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - name: Test and lint
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - name: Build
        id: build
        run: scripts/build
      # The runner's GPU is virtual and has no SIMD groups, so this checks the portable kernels.
      - name: Check Metal
        run: build/melisma devices && build/melisma check --device metal
      - name: Test
        if: ${{ !cancelled() && steps.build.outcome == 'success' }}
        run: scripts/test
