name: BlueField-3

# No pull request starts this, so a fork's code never reaches the runner.
on:
  push:
    branches: ['**']
  workflow_dispatch:

permissions:
  contents: read

# The runner has one card.
concurrency: bluefield-3

jobs:
  test:
    # Without DPA_DEVICE, the repository has no card.
    if: vars.DPA_DEVICE != ''
    runs-on: [self-hosted, linux]
    timeout-minutes: 40
    env:
      DPA_BACKEND: doca
      DEVICE: ${{ vars.DPA_DEVICE }}
      RDMA_DEVICE: ${{ vars.DPA_RDMA_DEVICE }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo dpa doctor
      - run: cargo xtask build-dpa --toolchain dpacc
      # A card is expected to differ from the software device, so that does not fail the job.
      - run: cargo dpa probe --device "$DEVICE" ${RDMA_DEVICE:+--rdma-device "$RDMA_DEVICE"}
        continue-on-error: true
        timeout-minutes: 10
      - uses: actions/upload-artifact@v4
        with:
          name: dpa-probe
          path: dpa-probe.json
      - run: cargo xtask test --device "$DEVICE" ${RDMA_DEVICE:+--rdma-device "$RDMA_DEVICE"}
