"""Set up .venv, then run Threadlift or its tests. Needs only Python 3.11 or newer.

python run.py demo       any `threadlift` command
python run.py test       the tests; further arguments go to pytest
python run.py lint       ruff, mypy and import-linter
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
LINTERS = (["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"])


def call(program: str, *arguments: str) -> None:
    status = subprocess.call([str(PROGRAMS / program), *arguments], cwd=ROOT)
    if status:
        sys.exit(status)


def install(*groups: str) -> None:
    """Install the pinned packages, unless that was done since they last changed."""
    pins = ROOT / "requirements.txt"
    digest = hashlib.sha256(pins.read_bytes() + (ROOT / "pyproject.toml").read_bytes()).hexdigest()[:16]
    done = ENVIRONMENT / "-".join(["installed", *groups, digest])
    if done.exists():
        return
    print("Installing into .venv", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    call("python", "-m", "pip", "install", "--quiet", "uv")
    wanted = [f"--group={group}" for group in groups]
    options = ["--quiet", "--compile-bytecode", f"--python={ENVIRONMENT}", f"--constraints={pins.name}"]
    call("uv", "pip", "install", *options, "--editable", ".", *wanted)
    done.touch()


def main(command: str = "--help", *arguments: str) -> None:
    if command == "test":
        install("test")
        call("threadlift", "compile")  # Or each of the tests' processes would.
        call("pytest", *arguments)
    elif command == "lint":
        install("lint")
        for linter in LINTERS:
            call(*linter)
    else:
        install()
        program = str(PROGRAMS / "threadlift")
        if os.name == "nt":
            sys.exit(subprocess.call([program, command, *arguments]))
        os.execv(program, [program, command, *arguments])


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("Threadlift needs Python 3.11 or newer.")
    main(*sys.argv[1:])
