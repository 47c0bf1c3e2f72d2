name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

env:
  XDG_CACHE_HOME: /var/cache

jobs:
  test:
    runs-on: ubuntu-24.04
    # Debian 12 has every package that .ci/run installs, clang-tidy 22 among them. It has no nvcc,
    # so the CUDA kernels are compiled and tested only on the simulator. Its mirrors also serve the
    # arm64 libraries that the NEON kernels are cross-compiled against, and Ubuntu's do not.
    container:
      image: debian:12
      options: --init
    timeout-minutes: 90
    steps:
      # Without git the checkout is a plain folder, and the linters ask git for their files.
      - name: Install what the actions need
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends ca-certificates git zstd
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      # A cache is never overwritten, so each run saves its own and starts from the newest.
      - id: cache
        uses: actions/cache/restore@v4
        with:
          path: ${{ env.XDG_CACHE_HOME }}/jagbench
          key: test-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: test-
      - run: .ci/run
      # After a failure too, so that the fix does not compile everything again.
      - if: ${{ !cancelled() && steps.cache.outcome == 'success' }}
        uses: actions/cache/save@v4
        with:
          path: ${{ env.XDG_CACHE_HOME }}/jagbench
          key: ${{ steps.cache.outputs.cache-primary-key }}
