# What the scripts of jobs share. They run in an empty folder, with `onward` on the PATH.
set -euo pipefail

here=$(dirname "$0")
PATH=$(dirname "$ONWARD"):$PATH
scratch=$(mktemp --directory)
trap 'rm -r "$scratch"' EXIT
cd "$scratch"

# check NAME STATUS WANTED [TEXT]
# The job must have had the wanted status, and in `log` one report, with that text, or else none.
check() {
    local reports count
    reports=$(grep --extended-regexp '^(hung|suspected|running): ' log || true)
    count=$(grep --count . <<<"$reports" || true)
    if (($2 != $3 || count != ($# == 4))) || [[ $reports != *"${4:-}"* ]]; then
        cat log
        echo "FAIL $1: status $2"
        exit 1
    fi
    echo "ok $1"
}
