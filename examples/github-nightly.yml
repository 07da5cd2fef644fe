# Runs the whole suite each night. If it fails, finds the culprit of each failing test among the
# commits since the last green night, and opens an issue with the triage list.
name: Nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: pip install -r requirements.txt
      - run: python -m pytest

  triage:
    needs: test
    if: failure()
    runs-on: ubuntu-latest
    timeout-minutes: 180
    permissions:
      actions: read
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 0
      - run: pip install -r requirements.txt
      # If no night was green, this is empty, and the search steps back by itself.
      - id: green
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          commit=$(gh run list --workflow "$GITHUB_WORKFLOW" --branch "$GITHUB_REF_NAME" \
            --status success --limit 1 --json headSha --jq '.[].headSha')
          echo "commit=$commit" >>"$GITHUB_OUTPUT"
      - id: search
        uses: OWNER/git-culprit@main # Where you keep git-culprit.
        with:
          good: ${{ steps.green.outputs.commit }}
          run: python -m pytest --junitxml out.xml
          junit: out.xml
          each-test: true
          max-time: 150m
      - if: steps.search.outputs.culprits != ''
        env:
          GH_TOKEN: ${{ github.token }}
          REPORTS: ${{ steps.search.outputs.reports }}
        run: gh issue create --title "Nightly failures of $(date +%F)" --body-file "$REPORTS/report.md"
