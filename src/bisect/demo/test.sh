#!/bin/sh
# Lays out a random number of items, and checks that the last page is not empty.
# shellcheck source=/dev/null
. ./pager.sh

items=$((${CULPRIT_SEED:-$$} % 100 + 1))
pages=$(page_count "$items")
echo "laid out $items items on $pages pages"
last=$(items_on_page "$items" "$pages")
if [ "$last" -lt 1 ]; then
    echo "error: the last page is empty"
    exit 1
fi
footer "$pages" "$pages"
