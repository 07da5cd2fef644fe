#!/bin/sh
# Splits a list of items into pages.

page_size=4

footer() {
    echo "page $1 of $2"
}

# The number of pages that a list needs.
page_count() {
    count=$1
    echo $((count / page_size + 1))
}

# The number of items that a page shows.
items_on_page() {
    count=$1
    page=$2
    rest=$((count - (page - 1) * page_size))
    echo $((rest > page_size ? page_size : rest))
}
