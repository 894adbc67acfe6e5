#!/usr/bin/env bash
# Runs Egor from this checkout, making its environment on first use.
#   ./run.sh ARGS         egor ARGS, in the current folder
#   ./run.sh test [ARGS]  the tests
# PYTHON=/path/to/python chooses the interpreter of a new environment.
set -euo pipefail

# `readlink -f` is missing from older macOS.
self=${BASH_SOURCE[0]}
[[ $self == /* ]] || self=$PWD/$self
while [[ -L $self ]]; do
    target=$(readlink "$self")
    [[ $target == /* ]] && self=$target || self=${self%/*}/$target
done
root=$(cd -P "${self%/*}" && pwd)
venv=$root/.venv
# Holds a copy of each file that was installed from, written only once that install has succeeded.
state=$venv/.installed

needed=(requirements.txt pyproject.toml)
[[ ${1-} != test ]] || needed+=(requirements-dev.txt)

say() { printf 'run.sh: %s\n' "$*" >&2; }
fail() { say "$*"; exit 1; }

is_current() { [[ -f $state/$1 && $(<"$state/$1") == "$(<"$root/$1")" ]]; }
has_moved() { [[ -f $state/place && $(<"$state/place") != "$venv" && ! -L $venv ]]; }
is_new_enough() { "$1" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }

is_ready() {
    [[ -x $venv/bin/python && -x $venv/bin/egor && ! -e $state/unfinished ]] || return 1
    ! has_moved || return 1
    for file in "${needed[@]}"; do is_current "$file" || return 1; done
}

find_python() {
    local name lacks_venv=
    local names=(python3 python3.13 python3.12 python3.11 python3.14 python)
    [[ -z ${PYTHON-} ]] || names=("$PYTHON")
    for name in "${names[@]}"; do
        is_new_enough "$name" || continue
        if "$name" -c 'import ensurepip, venv' 2>/dev/null; then
            echo "$name"
            return
        fi
        lacks_venv=$name
    done
    [[ -z $lacks_venv ]] ||
        fail "$lacks_venv cannot make environments. On Debian and Ubuntu: sudo apt install python3-venv"
    fail "Egor needs Python 3.11 or later (tried ${names[*]}). Install it, or set PYTHON to its path."
}

install() {
    local again=() status=0
    # pip that is killed can leave a package which looks installed and lacks files.
    [[ ! -e $state/unfinished ]] || again=(--force-reinstall)
    : >"$state/unfinished"
    PIP_USER=0 "$venv/bin/python" -m pip install --quiet --disable-pip-version-check \
        ${again[@]+"${again[@]}"} "$@" >"$state/pip.log" 2>&1 || status=$?
    [[ $status == 0 ]] || tail -n 20 "$state/pip.log"
    [[ $status -ge 128 || ($status != 0 && ${#again[@]} != 0) ]] || rm "$state/unfinished"
    [[ $status == 0 ]] || fail "pip could not install $*. Mend the cause above, and run this again."
}

has_project() {
    local check='import egor_scrapy, os, sys; sys.exit(not os.path.samefile(*egor_scrapy.__path__, "egor_scrapy"))'
    [[ -x $venv/bin/egor && ! -e $state/unfinished ]] && "$venv/bin/python" -I -c "$check" 2>/dev/null
}

set_up() {
    local python=$venv/bin/python
    is_new_enough "$python" && ! has_moved || python=$(find_python)
    cd "$root"
    unset PYTHONPATH PYTHONHOME

    # The lock belongs to descriptor 9, so it outlasts this Python and ends with this shell, however that ends.
    exec 9<"$root"
    if ! "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)' 2>/dev/null; then
        say "waiting for another run.sh to finish setting up"
        "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    fi
    ! is_ready || return 0

    if has_moved || [[ ! -x $venv/bin/pip ]] || ! is_new_enough "$venv/bin/python"; then
        python=$(find_python)
        make_venv "$python"
    fi
    mkdir -p "$state" || fail "cannot write in $venv. Use a checkout that you own."
    printf '%s\n' "$venv" >"$state/place"
    [[ ! -e $state/unfinished ]] || rm -f "$state"/*.txt "$state/pyproject.toml"

    for file in "${needed[@]}"; do
        if [[ $file != pyproject.toml ]]; then
            ! is_current "$file" || continue
            say "installing $file; this can take a minute"
            install -r "$file"
        elif ! has_project || { [[ -f $state/$file ]] && ! is_current "$file"; }; then
            install --no-deps --editable .
        fi
        cp "$file" "$state/$file"
    done
}

make_venv() {
    # Someone's own environment may have no pip (uv makes such); that is no reason to empty it.
    if ! has_moved && is_new_enough "$venv/bin/python"; then
        "$venv/bin/python" -m ensurepip --default-pip >/dev/null || fail "$venv has no pip. Delete it, and run this again."
    else
        say "making $venv; this happens once"
        "$1" -m venv --clear "$venv" || fail "cannot make $venv. Mend the cause above, and run this again."
    fi
}

# stdin and stdout belong to egor: seeds may be waiting in the one, and data is expected in the other.
if ! is_ready; then
    (set_up) </dev/null >&2
fi

export PATH=$venv/bin:$PATH
if [[ ${1-} == test ]]; then
    cd "$root"
    exec "$venv/bin/python" -m pytest -n 4 --dist loadfile "${@:2}"
fi
exec "$venv/bin/egor" "$@"
