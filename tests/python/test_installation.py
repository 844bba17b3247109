"""The package as pip and as `cmake --install` install it.

pip takes the extension module from the build. scripts/test-from-git has it compile its own.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import tmd

HERE = Path(__file__).parent
BUILD = Path(os.environ["TMD_BUILD_DIR"])


def by_pip(folder):
    # A copy, because pip writes into the checkout and the other set of servers runs this too.
    source = folder / "source"
    source.mkdir()
    for name in ("CMakeLists.txt", "pyproject.toml", "setup.py", "client", "docs"):
        (source / name).symlink_to(HERE.parents[1] / name)
    offline = ["--no-build-isolation", "--no-index", "--no-cache-dir"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", folder / "site", source]
    subprocess.run(pip, check=True)
    return folder / "site"


def by_cmake(folder):
    install = ["cmake", "--install", BUILD / "client/python", "--prefix", "/usr"]
    subprocess.run(install, env=os.environ | {"DESTDIR": str(folder)}, check=True)
    return folder / "usr/lib/python3/dist-packages"


@pytest.mark.parametrize("install", [by_pip, by_cmake])
def test_the_installed_package_commits(auditor, python, monkeypatch, tmp_path, install):
    site = install(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(site))
    finished = python("""
        both = bank.connect("psycopg2"), bank.connect("mysqlclient")
        print(tmd.Client(bank.SOCKET).run(lambda tx: bank.transfer(tx, *both)).id, tmd.__file__)
    """)
    id, file = finished.stdout.split()
    assert auditor.committed(id)
    assert Path(file).resolve() == site / "tmd/__init__.py"
    assert (site / "tmd/py.typed").exists()
    assert (site / "tmd/_native.pyi").exists()


def test_links_no_database_library():
    libraries = subprocess.check_output(["ldd", tmd._native.__file__], text=True)
    assert "libprotobuf" in libraries
    assert not any(name in libraries for name in ("libpq", "libmariadb", "libmysql"))
