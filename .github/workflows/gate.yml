name: Speed gate

on: pull_request

permissions:
  contents: read

concurrency:
  group: gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      # A pull request is checked out merged, so its first parent is the branch that it would join.
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - run: scripts/gate HEAD^1 --markdown "$GITHUB_STEP_SUMMARY" --junit gate.xml --json >gate.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: gate.*
