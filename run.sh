#!/usr/bin/env bash
# Runs Egor from this checkout, making its environment on first use.
#   ./run.sh ARGS         egor ARGS, in the current folder
#   ./run.sh test [ARGS]  the tests
# PYTHON=/path/to/python chooses the interpreter of a new environment.
set -euo pipefail

root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
venv=$root/.venv
pins=requirements.txt
[[ ${1-} != test ]] || pins=requirements-dev.txt
# The stamp is written once an install has succeeded. It says where, and from what.
stamp=$venv/$pins.stamp
wanted=$(cd "$root" && pwd && cksum pyproject.toml requirements.txt "$pins")

is_ready() { [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; }
fail() { echo "run.sh: $*"; exit 1; }

# stdin and stdout belong to egor: seeds may be waiting in the one, and data is expected in the other.
is_ready || (
    cd "$root"
    python=${PYTHON:-python3}
    [[ ! -x $venv/bin/python ]] || python=$venv/bin/python
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "Egor needs Python 3.11 or later, which $python is not. Install it, or set PYTHON to its path."
    exec 9<"$root"  # two commands of one pipeline may both get here
    "$python" -c 'import fcntl; fcntl.flock(9, fcntl.LOCK_EX)'
    ! is_ready || exit 0
    echo "run.sh: installing $pins in $venv; this can take a minute"
    "$venv/bin/python" -m pip --version &>/dev/null || "$python" -m venv "$venv" ||
        fail "cannot make $venv. On Debian and Ubuntu: sudo apt install python3-venv"
    "$venv/bin/python" -I -m pip install --quiet --disable-pip-version-check -r "$pins" --editable . ||
        fail "pip failed. Fix the cause above, or delete $venv, and run this again."
    echo "$wanted" >"$stamp"
) </dev/null >&2

export PATH=$venv/bin:$PATH
if [[ ${1-} == test ]]; then
    cd "$root"
    exec "$venv/bin/python" -m pytest -n 4 --dist loadfile "${@:2}"
fi
exec "$venv/bin/egor" "$@"
