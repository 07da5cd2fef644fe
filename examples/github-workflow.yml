# When the tests fail on main, finds the commit and comments on its pull request.
name: Test
on:
  push:
    branches: [main]

jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - run: make && make test

  culprit:
    needs: test
    if: failure()
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v7
      - id: search
        uses: OWNER/git-culprit@main # Where you keep git-culprit.
        with:
          build: make
          run: make test
          max-time: 45m
      - if: steps.search.outputs.pull-request != ''
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ steps.search.outputs.pull-request }}
          REPORTS: ${{ steps.search.outputs.reports }}
        run: gh pr comment "$NUMBER" --body-file "$REPORTS/report.md"
