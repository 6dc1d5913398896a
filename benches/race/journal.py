"""Results that are written as they come, so that a run can be stopped and resumed."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any


class Journal(dict[str, Any]):
    """A dictionary that appends each entry to a file, as a line of JSON."""

    def __init__(self, path: Path) -> None:
        lines = path.read_text().splitlines() if path.exists() else []
        super().__init__(json.loads(line) for line in lines)
        self.path = path

    def record(self, key: str, value: Any) -> None:
        self[key] = value
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            print(json.dumps([key, value]), file=file)
