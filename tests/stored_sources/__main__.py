"""Write each loader's state after one batch, and what it serves next, to the path given."""

import json
import sys
import tempfile
from pathlib import Path

from tests.stored_sources import FAMILIES, summary


def stored_entry(loader):
    stream = iter(loader)
    next(stream)
    return {"state": loader.state_dict(), **summary(stream)}


if __name__ == "__main__":
    lines = []
    for family in FAMILIES:
        with tempfile.TemporaryDirectory() as folder:
            for name, loader in family(Path(folder)):
                lines.append(f'"{family.__name__}: {name}": {json.dumps(stored_entry(loader))}')
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
