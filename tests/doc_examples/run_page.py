"""Runs one page's examples, given as JSON on stdin, in order and in the current folder."""

import json
import subprocess
import sys
from pathlib import Path

# Any command that fails ends the block, but for one whose reader, such as `head`, has had enough.
STRICT = "set -E -o pipefail; trap 's=$?; [ $s = 141 ] || exit $s' ERR\n"


def main():
    sys.path.insert(0, str(Path.cwd()))
    names = {"__name__": "__main__"}
    for where, language, code, file in json.load(sys.stdin):
        print(f"Running {where}", file=sys.stderr, flush=True)
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            with Path(file).open("a") as out:
                out.write(code)
        if language == "python":
            program = compile(code, where, "exec")
            if not file:
                exec(program, names)
        elif not file and subprocess.run(["bash", "-c", STRICT + code + "\ntrue"]).returncode:
            sys.exit(f"{where} failed")


if __name__ == "__main__":
    main()
