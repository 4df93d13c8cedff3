"""Print the oldest version of each dependency that pyproject.toml admits, as pip constraints."""

import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]
extras = (own for name, own in project["optional-dependencies"].items() if name != "dev")
for requirement in [*project["dependencies"], *(one for own in extras for one in own)]:
    print(requirement.replace(">=", "=="))
