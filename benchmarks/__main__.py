"""Run the benchmarks named on the command line, or all, and print Markdown tables."""

import os
import platform
import sys
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

SUITES = (
    "sampling",
    "interfaces",
    "mixing",
    "building",
    "training",
    "protocols",
    "images",
    "sequences",
    "speech",
    "scale",
    "beyond_memory",
)


def main() -> None:
    # Or datasets would report each load to a download counter.
    os.environ.update(HF_UPDATE_DOWNLOAD_COUNTS="0", HF_DATASETS_OFFLINE="1")
    chosen = sys.argv[1:] or SUITES
    if unknown := set(chosen) - set(SUITES):
        sys.exit(f"There is no benchmark {sorted(unknown)}. Choose from {SUITES}.")
    packages = ("numpy", "torch", "transformers", "datasets", "learn2learn", "easyfsl")
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))
    for suite in chosen:
        with TemporaryDirectory(prefix="episodic-bench-") as scratch:
            os.environ["EPISODIC_CACHE"] = str(Path(scratch, "cache"))
            import_module(f"benchmarks.{suite}").run(Path(scratch))


if __name__ == "__main__":
    main()
