"""An exec credential plugin, made to order."""

import sys
from pathlib import Path


def plugin(tmp_path, body, **settings):
    """A login program. Its `issue(**status)` prints a credential, and `runs` counts from 1."""
    script = tmp_path / "login"
    script.write_text(f"""#!{sys.executable}
import json, os, pathlib, sys, time
with open(__file__ + ".runs", "a") as log: print(os.getpid(), file=log)
runs = len(open(__file__ + ".runs").readlines())
info = json.loads(os.environ["KUBERNETES_EXEC_INFO"])
def issue(**status): print(json.dumps(info | {{"status": status}}))
{body}
""")
    script.chmod(0o755)
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "./login", **settings}}


def runs(tmp_path):
    return (tmp_path / "login.runs").read_text().split()


def is_gone(pid):
    status = Path(f"/proc/{pid}/status")
    return not status.exists() or "zombie" in status.read_text()
