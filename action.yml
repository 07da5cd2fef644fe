name: git-culprit
description: Find the commit and the pull request that broke a test, even a flaky one
branding:
  icon: search
  color: purple

inputs:
  run:
    description: The probe, a shell command that fails when the bug shows. By default, that of bisect.toml
  build:
    description: A shell command to run once per checkout. Its failure makes the commit untestable
  good:
    description: A commit from before the change. By default the search steps back until it finds one
  bad:
    description: A commit from after the change. By default, HEAD
  descend:
    description: Whether to find the merge on the mainline first, then the commit inside it
    default: "true"
  max-time:
    description: When to stop with the best candidates so far. Keep it under the job's own limit
    default: 30m
  args:
    description: Further options of `git culprit run`. Quotes group words, and nothing is expanded
  working-directory:
    description: Where to search, and so where the probe runs
    default: .
  cache:
    description: Whether to cache the search's state, so that running the job again carries on
    default: "true"
  name:
    description: Names the cache and the uploaded reports. Give each search of a workflow its own
    default: git-culprit
  upload:
    description: Whether to upload the reports as an artifact
    default: "true"

outputs:
  verdict:
    description: found, ambiguous, merge-base-bad, untestable, no-change, inconclusive or aborted
    value: ${{ steps.search.outputs.verdict }}
  culprit:
    description: The full id of the commit, if the verdict is found
    value: ${{ steps.search.outputs.culprit }}
  subject:
    description: Its subject. Anyone may have written it, so pass it to scripts through env
    value: ${{ steps.search.outputs.subject }}
  pull-request:
    description: The number of the pull request that holds the change, if one is known
    value: ${{ steps.search.outputs.pull-request }}
  pull-request-url:
    description: The address of that pull request
    value: ${{ steps.search.outputs.pull-request-url }}
  candidates:
    description: The ids of the likeliest commits, best first, with spaces between
    value: ${{ steps.search.outputs.candidates }}
  runs:
    description: How many times the probe was run
    value: ${{ steps.search.outputs.runs }}
  reports:
    description: The folder that holds report.html, report.md, report.json and report.xml
    value: ${{ steps.search.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install git-culprit, unless it is on the path
      shell: bash
      run: |
        if ! command -v git-culprit >/dev/null; then
          cargo install --locked --path "$GITHUB_ACTION_PATH" --root "$RUNNER_TEMP/git-culprit-install"
          echo "$RUNNER_TEMP/git-culprit-install/bin" >>"$GITHUB_PATH"
        fi

    - if: inputs.cache == 'true'
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/state
        key: ${{ inputs.name }}-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-${{ github.sha }}-

    - name: Search
      id: search
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        INPUT_RUN: ${{ inputs.run }}
        INPUT_BUILD: ${{ inputs.build }}
        INPUT_GOOD: ${{ inputs.good }}
        INPUT_BAD: ${{ inputs.bad }}
        INPUT_DESCEND: ${{ inputs.descend }}
        INPUT_MAX_TIME: ${{ inputs.max-time }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_NAME: ${{ inputs.name }}
      run: exec bash "$GITHUB_ACTION_PATH/action/search.sh"

    - if: always() && inputs.cache == 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/state
        key: ${{ inputs.name }}-${{ github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}

    - if: always() && inputs.upload == 'true' && steps.search.outputs.verdict != ''
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.search.outputs.reports }}
        overwrite: true
