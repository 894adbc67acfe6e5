#!/usr/bin/env bash
# Egor's loop, in the current folder: a round for each level, until nothing is left.
#   echo https://example.org/ >incoming.txt
#   ./loop.sh [ROUNDS] [FLAGS OF egor process]
# Stop it at any moment: the same command carries on. EGOR=egor uses an installed Egor.
set -euo pipefail

self=${BASH_SOURCE[0]}
while [[ -L $self ]]; do
    target=$(readlink "$self")
    [[ $target == /* ]] && self=$target || self=$(dirname "$self")/$target
done
egor=${EGOR:-$(dirname "$self")/run.sh}

if [[ ${1-} == -h || ${1-} == --help ]]; then
    sed -n '2,5s/^# //p' "$self"
    exit
fi
rounds=-1
if [[ ${1-} =~ ^[0-9]+$ ]]; then
    rounds=$((10#$1))
    shift
fi
embeds=
[[ ! " $* " =~ types[\ =]all\  ]] || embeds=--embeds

# existing.txt-new is there from the end of a round's fetching until its last step, and each step
# between can be done again.
finish_round() {
    if [[ -e stream.data ]]; then
        # Whole lines are compared, so that the least depth of a URL is among those kept.
        "$egor" links -i stream.data $embeds | LC_ALL=C sort -u >incoming.txt-new
        mv incoming.txt-new incoming.txt
        gzip -f stream.data
    fi
    if [[ -e stream.data.gz ]]; then
        # Several rounds can end in one minute.
        local stamp number=1
        stamp=$(date +%Y-%m-%d-%H-%M)
        while [[ -e $(printf 'stream-%s-%03d.gz' "$stamp" $number) ]]; do number=$((number + 1)); done
        mv stream.data.gz "$(printf 'stream-%s-%03d.gz' "$stamp" $number)"
    fi
    mv existing.txt-new existing.txt
}

# A cap on a round, such as --max-pages, leaves URLs that are pending for no other reason.
has_backlog() {
    grep -q '"reason":null' < <("$egor" urls existing.txt --state pending --json)
}

[[ ! -e existing.txt-new ]] || finish_round
while ((rounds-- != 0)); do
    "$egor" process -i incoming.txt -e existing.txt -o stream.data "$@"
    finish_round
    [[ -s incoming.txt ]] || has_backlog || break
done
