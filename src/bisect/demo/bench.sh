#!/bin/sh
# Counts the pages of many lists.
# shellcheck source=/dev/null
. ./pager.sh

round=0
while [ "$round" -lt 3000 ]; do
    page_count 10
    round=$((round + 1))
done >/dev/null
