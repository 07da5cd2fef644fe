#!/usr/bin/env bash
# The search step of action.yml. Inputs arrive as INPUT_* variables and are never evaluated here.
# INPUT_SECRETS needs no code: git-culprit masks each line of a variable with such a name.
set -euo pipefail

folder=$RUNNER_TEMP/${INPUT_NAME:-git-culprit}
echo "reports=$folder/reports" >>"$GITHUB_OUTPUT"

options=(--deepen --state-dir "$folder/state")
for extension in html md json xml; do
    options+=(--report "$folder/reports/report.$extension")
done

input() {
    local variable
    variable=INPUT_$(tr 'a-z-' 'A-Z_' <<<"$1")
    printf '%s' "${!variable-}"
}

refuse() {
    echo "::error title=git-culprit::$1"
    exit 1
}

# Whether a command is plain words, which mean the same in every shell.
is_plain() {
    local plain='^[[:alnum:] _./=:,@%+-]*$'
    [[ $1 =~ $plain && $1 != "source "* ]]
}

# The first push of a branch has all zeros for the commit before it.
[[ ${INPUT_GOOD:-0} =~ ^0+$ ]] || options+=("--good=$INPUT_GOOD")

# Under workflow_run, HEAD is the tip of the default branch and not the commit that failed.
if [[ -z ${INPUT_BAD-} && -n ${TRIGGER_COMMIT-} ]]; then
    [[ ${TRIGGER_REPOSITORY-} == "$GITHUB_REPOSITORY" ]] ||
        refuse "The failed run is from a fork, whose code would get this job's secrets. Set 'bad' to search anyway"
    INPUT_BAD=$TRIGGER_COMMIT
fi
if [[ ${INPUT_BAD-} =~ ^[0-9a-f]{40,64}$ ]] && ! git cat-file -e "$INPUT_BAD" 2>/dev/null; then
    git fetch --quiet --no-tags origin "$INPUT_BAD"
fi

for name in bad max-time jobs confirm match junit metric metric-regex metric-file metric-name min-change; do
    value=$(input $name)
    [[ -z $value ]] || options+=("--$name=$value")
done

for name in test stress link setup-key; do
    while read -r value; do
        [[ -z $value ]] || options+=("--$name=$value")
    done <<<"$(input $name | tr -d '\r')"
done

for name in descend each-test all-steps higher-is-better explain; do
    case $(input $name) in
        "") ;;
        true | True | TRUE) options+=("--$name") ;;
        false | False | FALSE) options+=("--no-$name") ;;
        *) refuse "The input '$name' takes true or false" ;;
    esac
done

# Commands run as a step with `shell: bash` does: a failure in any line or pipeline counts.
shell=(bash -e -o pipefail -c)
for name in setup build; do
    value=$(input $name)
    if ! is_plain "$value"; then
        # Inside quotes git-culprit cannot point paths at each checkout, but it sets this variable.
        [[ -z ${GITHUB_WORKSPACE-} ]] || value=${value//"$GITHUB_WORKSPACE"/\$\{GITHUB_WORKSPACE\}}
        quote="'\\''"
        value="${shell[*]} '${value//\'/$quote}'"
    fi
    [[ -z $value ]] || options+=("--$name=$value")
done

if [[ ${INPUT_ARGS-} =~ [^[:space:]] ]]; then
    # xargs honours quotes and expands nothing.
    words=$(xargs printf '%s\n' <<<"$INPUT_ARGS")
    while IFS= read -r word; do options+=("$word"); done <<<"$words"
fi

value=$(input run)
if ! is_plain "$value"; then
    options+=(-- "${shell[@]}" "$value")
elif [[ -n $value ]]; then
    options+=(-- "$value")
fi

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
