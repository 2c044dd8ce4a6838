# The store goes from night to night in the cache. Two repository variables turn on the rest:
# SAMEBITS_FILE_ISSUES=true files findings as issues, and SAMEBITS_PAGES=true publishes the dashboard.
name: Nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
    inputs:
      time:
        description: How long to fuzz
        default: 1h

permissions:
  contents: read

# Two nights at once would each go on from the same store, and one's results would be lost.
concurrency:
  group: nightly

jobs:
  nightly:
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
      - name: Install
        run: |
          pip install --editable '.[atheris]'
          samebits setup --yes
      - id: restore
        uses: actions/cache/restore@v6
        with:
          path: .samebits
          key: samebits-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: samebits-
      - name: Score conformance
        id: conform
        continue-on-error: true
        run: samebits conform
      - name: Replay, fuzz and benchmark
        env:
          BUDGET: ${{ inputs.time || '1h' }}
        run: |
          samebits nightly --time "$BUDGET" --json >night.json || true
          jq --exit-status .summary night.json
          cat .samebits/summary.md >>"$GITHUB_STEP_SUMMARY"
      - name: File, close and reopen issues
        if: vars.SAMEBITS_FILE_ISSUES == 'true'
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          samebits file --repo "$GITHUB_REPOSITORY" --send
          samebits report
      - if: always() && steps.restore.outcome == 'success'
        uses: actions/cache/save@v6
        with:
          path: .samebits
          key: ${{ steps.restore.outputs.cache-primary-key }}
      - if: always() && steps.restore.outcome == 'success'
        uses: actions/upload-artifact@v7
        with:
          name: results-${{ github.run_attempt }}
          path: .samebits
          include-hidden-files: true
          retention-days: 14
      - id: site
        if: vars.SAMEBITS_PAGES == 'true'
        uses: actions/upload-pages-artifact@v5
        with:
          path: .samebits/report
      - name: Fail if there is bad news
        env:
          CONFORM: ${{ steps.conform.outcome }}
        run: |
          jq --raw-output .headline night.json
          jq --exit-status '.changes.found + .changes.regressed + .slower + .wrong_benchmarks == [] and .unexamined == {} and .error == null' night.json
          test "$CONFORM" = success
    outputs:
      site: ${{ steps.site.outcome }}

  pages:
    needs: nightly
    if: ${{ !cancelled() && needs.nightly.outputs.site == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
