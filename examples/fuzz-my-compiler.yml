# For a compiler's project: copy this to .github/workflows/, and change the two lines that say so.
# Set the repository variable SAMEBITS to what pip installs samebits from: its git+https address, at a commit.
# The run fails on a fault that the project's known-faults.toml does not list.
name: Fuzz

on:
  pull_request:
  schedule:
    - cron: "41 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: fuzz-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  TARGET: mine # Change: a name under [tool.samebits.compilers], or path/to/file.py:Class.

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Build the compiler
        run: pip install . # Change: however your compiler is built.
      - name: Install samebits
        env:
          SAMEBITS: ${{ vars.SAMEBITS }}
        run: |
          pip install "${SAMEBITS:?set the repository variable SAMEBITS}"
          samebits doctor --targets "$TARGET"
      # For a compiler of NumPy programs, add `--language numpy` to both commands.
      # A pull request gets the same kernels each time, so that it fails for its own change and not by luck.
      - name: Fuzz a fixed seed
        if: github.event_name == 'pull_request'
        run: samebits fuzz --targets "$TARGET" --seed 1 --kernels 300
      - name: Fuzz a fresh seed
        if: github.event_name != 'pull_request'
        run: samebits fuzz --targets "$TARGET" --time 1h
      - name: Show the findings
        if: failure()
        run: |
          shopt -s nullglob
          for report in .samebits/findings/*/report.md; do
            cat "$report" >>"$GITHUB_STEP_SUMMARY"
          done
      - name: Keep the findings, with their reproducers
        if: failure()
        uses: actions/upload-artifact@v7
        with:
          name: findings-${{ github.run_attempt }}
          path: .samebits/findings
          include-hidden-files: true
          if-no-files-found: ignore
