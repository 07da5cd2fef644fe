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
    description: A commit from after the change. By default HEAD, or under workflow_run the commit of that run
  descend:
    description: Whether to find the merge on the mainline first, then the commit inside it
    default: "true"
  max-time:
    description: When to stop with the best candidates so far. Keep it under the job's own limit
    default: 30m
  setup:
    description: A shell command that installs dependencies, once for each content of the setup-key files
  setup-key:
    description: The files that decide what setup installs, one on each line
  link:
    description: Ignored folders of the workspace that each checkout needs, one on each line
  match:
    description: Count a failure only if its output matches this regular expression
  junit:
    description: The JUnit XML that the probe writes, for test and each-test
  test:
    description: The tests to give a verdict for, one on each line
  each-test:
    description: Whether to give a verdict for each test that fails at the new end
  all-steps:
    description: Whether to find every commit at which the failure rate or the number moves
  metric:
    description: Search for a change in a number, one of time, cpu, memory and size:PATH
  metric-regex:
    description: Search for a change in the first group of this pattern, in the probe's output
  metric-file:
    description: Search for a change in this result file of a benchmark tool
  metric-name:
    description: Which number of that file
  higher-is-better:
    description: Whether a higher number is better, as for a throughput
  min-change:
    description: The smallest step worth finding, as 5% or in the number's unit
  confirm:
    description: How a culprit is confirmed, one of runs, builds and off
  stress:
    description: Conditions that provoke a rare failure, one on each line, among load, one-core and auto
  jobs:
    description: How many workers run in parallel
  explain:
    description: Whether to go on from the commit to its hunks and lines
  secrets:
    description: Values to mask in logs and reports, one on each line. Variables with names such as API_TOKEN are masked anyway
  args:
    description: Further options of `git culprit run`. Quotes group words, and nothing is expanded
  working-directory:
    description: Where to search, and so where the probe runs
    default: .
  cache:
    description: Whether to cache the search's state, so that running the job again carries on. Under workflow_run, GitHub may refuse to save it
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
  summary:
    description: The result in one line. It quotes a commit's subject, so pass it to scripts through env
    value: ${{ steps.search.outputs.summary }}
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
  culprits:
    description: The full ids of all blamed commits, oldest first, with spaces between
    value: ${{ steps.search.outputs.culprits }}
  culprits-json:
    description: A JSON array with the id, subject, author, pull_request, direction and tests of each of them
    value: ${{ steps.search.outputs.culprits-json }}
  pull-requests:
    description: The numbers of their pull requests, with spaces between
    value: ${{ steps.search.outputs.pull-requests }}
  metric-ratio:
    description: The culprit's median divided by its parent's
    value: ${{ steps.search.outputs.metric-ratio }}
  metric-before:
    description: The parent's median
    value: ${{ steps.search.outputs.metric-before }}
  metric-after:
    description: The culprit's median
    value: ${{ steps.search.outputs.metric-after }}
  metric-unit:
    description: The unit of both medians
    value: ${{ steps.search.outputs.metric-unit }}
  runs:
    description: How many times the probe was run
    value: ${{ steps.search.outputs.runs }}
  reports:
    description: The folder that holds report.html, report.md, report.json and report.xml
    value: ${{ steps.search.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Download git-culprit, unless it is on the path
      id: download
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" download

    - if: steps.download.outputs.installed != 'true'
      id: compiled
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/git-culprit-install/bin
        key: ${{ steps.download.outputs.key }}

    - name: Compile git-culprit
      if: steps.download.outputs.installed != 'true' && steps.compiled.outputs.cache-hit != 'true'
      id: compile
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh" compile

    - if: steps.compile.outcome == 'success'
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/git-culprit-install/bin
        key: ${{ steps.download.outputs.key }}

    - if: inputs.cache == 'true'
      uses: actions/cache/restore@v6
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/state
        key: ${{ inputs.name }}-${{ github.event.workflow_run.head_sha || github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.name }}-${{ github.event.workflow_run.head_sha || github.sha }}-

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
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_SETUP_KEY: ${{ inputs.setup-key }}
        INPUT_LINK: ${{ inputs.link }}
        INPUT_MATCH: ${{ inputs.match }}
        INPUT_JUNIT: ${{ inputs.junit }}
        INPUT_TEST: ${{ inputs.test }}
        INPUT_EACH_TEST: ${{ inputs.each-test }}
        INPUT_ALL_STEPS: ${{ inputs.all-steps }}
        INPUT_METRIC: ${{ inputs.metric }}
        INPUT_METRIC_REGEX: ${{ inputs.metric-regex }}
        INPUT_METRIC_FILE: ${{ inputs.metric-file }}
        INPUT_METRIC_NAME: ${{ inputs.metric-name }}
        INPUT_HIGHER_IS_BETTER: ${{ inputs.higher-is-better }}
        INPUT_MIN_CHANGE: ${{ inputs.min-change }}
        INPUT_CONFIRM: ${{ inputs.confirm }}
        INPUT_STRESS: ${{ inputs.stress }}
        INPUT_JOBS: ${{ inputs.jobs }}
        INPUT_EXPLAIN: ${{ inputs.explain }}
        INPUT_SECRETS: ${{ inputs.secrets }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_NAME: ${{ inputs.name }}
        TRIGGER_COMMIT: ${{ github.event.workflow_run.head_sha }}
        TRIGGER_REPOSITORY: ${{ github.event.workflow_run.head_repository.full_name }}
      run: exec bash "$GITHUB_ACTION_PATH/action/search.sh"

    - if: always() && inputs.cache == 'true' && steps.search.outputs.reports != ''
      uses: actions/cache/save@v6
      with:
        path: ${{ runner.temp }}/${{ inputs.name }}/state
        key: ${{ inputs.name }}-${{ github.event.workflow_run.head_sha || github.sha }}-${{ github.run_id }}-${{ github.run_attempt }}

    - if: always() && inputs.upload == 'true' && steps.search.outputs.verdict != ''
      uses: actions/upload-artifact@v7
      with:
        name: ${{ inputs.name }}
        path: ${{ steps.search.outputs.reports }}
        overwrite: true
