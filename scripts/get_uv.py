"""Install the locked version of uv into .tools, with nothing but Python. The Makefile runs this once."""

import hashlib
import importlib.util
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit("reidlib needs Python 3.11 or later; name one, as in `make test PYTHON=python3.12`")

import tomllib


def find_pip(locked: dict, scratch: Path) -> list[str]:
    """Python's arguments for running pip. Debian's Python has none, so there it runs from its wheel."""
    if importlib.util.find_spec("pip"):
        return ["-m", "pip"]
    wheel = locked["wheels"][0]
    with urllib.request.urlopen(wheel["url"], timeout=180) as response:
        content = response.read()
    if f"sha256:{hashlib.sha256(content).hexdigest()}" != wheel["hash"]:
        sys.exit(f"{wheel['url']} does not match its hash in uv.lock; try again")
    (scratch / "pip.whl").write_bytes(content)
    return [str(scratch / "pip.whl" / "pip")]


def main() -> None:
    lock = tomllib.loads(Path("uv.lock").read_text(encoding="utf-8"))
    locked = {package["name"]: package for package in lock["package"]}
    install = ["install", "--quiet", "--upgrade", "--target", ".tools", f"uv=={locked['uv']['version']}"]
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(subprocess.call([sys.executable, *find_pip(locked["pip"], Path(scratch)), *install]))


if __name__ == "__main__":
    main()
