#!/usr/bin/env bash
# The search step of action.yml. Inputs arrive as INPUT_* variables and are never evaluated here.
set -euo pipefail

folder=$RUNNER_TEMP/${INPUT_NAME:-git-culprit}
echo "reports=$folder/reports" >>"$GITHUB_OUTPUT"

options=(--deepen --state-dir "$folder/state")
for extension in html md json xml; do
    options+=(--report "$folder/reports/report.$extension")
done

# The first push of a branch has all zeros for the commit before it.
[[ ${INPUT_GOOD:-0} =~ ^0+$ ]] || options+=("--good=$INPUT_GOOD")
[[ -z ${INPUT_BAD-} ]] || options+=("--bad=$INPUT_BAD")
[[ -z ${INPUT_BUILD-} ]] || options+=("--build=$INPUT_BUILD")
[[ -z ${INPUT_MAX_TIME-} ]] || options+=("--max-time=$INPUT_MAX_TIME")
[[ ${INPUT_DESCEND-} != true ]] || options+=(--descend)

if [[ ${INPUT_ARGS-} =~ [^[:space:]] ]]; then
    # xargs honours quotes and expands nothing.
    words=$(xargs printf '%s\n' <<<"$INPUT_ARGS")
    while IFS= read -r word; do options+=("$word"); done <<<"$words"
fi
[[ -z ${INPUT_RUN-} ]] || options+=(-- "${INPUT_RUN%$'\n'}")

# A cancelled job signals this script alone, and the search must hear of it to stop its probes.
git-culprit run "${options[@]}" &
trap 'kill -TERM $!; wait $!' INT TERM
status=0
wait $! || status=$?

# The step fails only if the search could not do its work. Later steps read the verdict.
case $status in
    2 | 3 | 5 | 6) exit 0 ;;
    *) exit "$status" ;;
esac
