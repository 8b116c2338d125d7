"""Plant one-line errors in a scratch copy, and require that the book notices.

The errors are listed in tools/mutants.d/*.toml. Each names a ``file``, the ``old``
text, the ``new`` text, and the ``chapter`` in which a claim must then fail. An error
too small for any simulation names a unit ``test`` instead, and is counted apart.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass
from pathlib import Path

from joblib import Parallel, delayed
from nbclient.exceptions import CellExecutionError

from tools import notebooks
from tools.notebooks import ROOT


@dataclass(frozen=True)
class Mutant:
    name: str
    file: str
    old: str
    new: str
    chapter: str = ""
    test: str = ""


def load() -> list[Mutant]:
    return [
        Mutant(f"{path.stem}/{name}", **fields)
        for path in sorted(ROOT.glob("tools/mutants.d/*.toml"))
        for name, fields in tomllib.loads(path.read_text()).items()
    ]


def plant(mutant: Mutant, scratch: Path) -> None:
    # Without numba's cache, which would not notice a change in an inlined kernel.
    skip = shutil.ignore_patterns("__pycache__")
    for folder in "sacomp", "tests", "tools":
        shutil.copytree(ROOT / folder, scratch / folder, ignore=skip)
    shutil.copy(ROOT / "pyproject.toml", scratch)
    text = (ROOT / mutant.file).read_text()
    if text.count(mutant.old) != 1:
        raise ValueError(f"{mutant.name}: the old text must occur once in the file")
    (scratch / mutant.file).write_text(text.replace(mutant.old, mutant.new))


def trial(mutant: Mutant) -> tuple[bool, str]:
    """Whether the error was caught, and by what. A crash does not count."""
    with tempfile.TemporaryDirectory() as scratch:
        plant(mutant, Path(scratch))
        if mutant.test:
            run = subprocess.run(
                [sys.executable, "-m", "pytest", "-qx", "--tb=line", mutant.test],
                cwd=scratch,
                env=os.environ | {"PYTHONPATH": scratch},
                capture_output=True,
                text=True,
            )
            return run.returncode == 1 and "assert" in run.stdout.lower(), mutant.test
        try:
            notebooks.execute(notebooks.find([mutant.chapter])[0], PYTHONPATH=scratch)
        except CellExecutionError as error:
            if error.ename == "ClaimError":
                return True, error.evalue.split()[0]
            return False, f"a crash, {error.ename}: {error.evalue}"
        return False, "every claim still holds"


def main() -> None:
    parser = argparse.ArgumentParser(description="Plant errors in the mathematics.")
    parser.add_argument("names", nargs="*", help="FAMILY or FAMILY/NAME; default all")
    prefixes = tuple(parser.parse_args().names) or ("",)
    mutants = [mutant for mutant in load() if mutant.name.startswith(prefixes)]
    if not mutants:
        sys.exit("No planted error has such a name.")
    workers = Parallel(-1, prefer="threads", return_as="generator")
    by_claim = by_test = 0
    results = workers(delayed(trial)(mutant) for mutant in mutants)
    for mutant, (caught, how) in zip(mutants, results, strict=True):
        print(f"{'caught' if caught else 'MISSED'}  {mutant.name}: {how}", flush=True)
        by_claim += caught and not mutant.test
        by_test += caught and bool(mutant.test)
    missed = len(mutants) - by_claim - by_test
    print(f"{by_claim} caught by claims, {by_test} by unit tests, {missed} missed")
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
