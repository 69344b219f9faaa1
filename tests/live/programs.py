"""Installs the real servers from conda-forge and Debian into the checkout. Run as a module."""

import asyncio
import shutil
import subprocess
import sys
import tempfile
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


def install_victoria_metrics(home=HOME):
    """Take the one program from Debian's package, since conda-forge has none. This needs no root rights."""
    program = "victoria-metrics"
    if find(program) or not shutil.which("apt-get"):
        return
    print(f"Installing {program}", file=sys.stderr)  # noqa: T201
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        (work / "lists" / "partial").mkdir(parents=True)
        apt = ["apt-get", "-qq", "-o", f"Dir::State::Lists={work}/lists", "-o", f"Dir::Cache={work}"]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", program], cwd=work, check=True)
        subprocess.run(["dpkg-deb", "--extract", next(work.glob("*.deb")), work / "files"], check=True)
        shutil.move(work / "files" / "usr" / "bin" / program, home / "bin" / program)


def find(program):
    return shutil.which(program, path=HOME / "bin") or shutil.which(program)


if __name__ == "__main__":
    install()
    install_victoria_metrics()
