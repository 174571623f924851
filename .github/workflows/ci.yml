name: CI

on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "23 5 * * 1" # Weekly, to meet new releases of the libraries before a learner does.
  workflow_dispatch:
    inputs:
      unpinned:
        description: Install the newest releases, as the weekly run does
        type: boolean

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      # The weekly run installs the newest releases. Every other run installs constraints.txt.
      TDLIB_UNPINNED: ${{ (github.event_name == 'schedule' || inputs.unpinned) && '1' || '0' }}
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.x"] # the oldest allowed, and the newest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.13" # Colab's. The next step's Python becomes python3.
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
          check-latest: true
          cache: pip
          cache-dependency-path: constraints.txt
      - name: Install actionlint
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - run: .ci/run
      - run: .venv/bin/python -m pip list
        if: failure()
