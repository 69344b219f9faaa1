"""Installs the real servers from conda-forge into the checkout. Run as a module."""

import asyncio
import shutil
import sys
from pathlib import Path

HOME = Path(__file__).parents[2] / ".servers"
SERVERS = ("kubernetes-server 1.34.*", "kubernetes-client 1.34.*", "etcd", "prometheus", "kubernetes-helm")


def install(packages=SERVERS, home=HOME):
    from rattler import VirtualPackage, install, solve

    async def fetch():
        records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
        await install(records, home, show_progress=False)

    done = home / "installed"
    if not (done.exists() and done.read_text() == repr(packages)):
        print(f"Installing {', '.join(packages)}", file=sys.stderr)  # noqa: T201
        asyncio.run(fetch())
        done.write_text(repr(packages))


def find(program):
    return shutil.which(program, path=HOME / "bin") or shutil.which(program)


if __name__ == "__main__":
    install()
