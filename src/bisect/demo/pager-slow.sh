#!/bin/sh
# Paging.

page_size=4

footer() {
    echo "page $1 of $2"
}

# The number of pages that a list needs.
page_count() {
    count=$1
    pages=0
    while [ $((pages * page_size)) -lt "$count" ]; do pages=$((pages + 1)); done
    echo "$pages"
}

# The number of items that a page shows.
items_on_page() {
    count=$1
    page=$2
    rest=$((count - (page - 1) * page_size))
    if [ "$rest" -gt "$page_size" ]; then rest=$page_size; fi
    echo "$rest"
}
