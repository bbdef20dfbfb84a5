"""The code behind the commands in tools/, which test Apus and measure it against other stores."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PEERS_HOME = Path(os.environ.get("PEERS_HOME", Path.home() / ".cache/apus-peers")).resolve()
