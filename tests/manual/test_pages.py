"""Links lead somewhere, and commands, configs and programs are ones that tmd takes."""

import ast
import functools
import os
import re
import subprocess
import tomllib
from pathlib import Path

import pytest

from pages import PAGES, ROOT, prose, snippets

PROGRAMS = Path(os.environ["TMD_BUILD_DIR"]) / "bin"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def must_run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@each_page
def test_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme
    ] == []


@functools.cache
def help_for(*command):
    return must_run(PROGRAMS / "tmctl", *command, "--help")


def check_tmctl(line):
    command = []
    words = re.sub(r"--(socket|tls-\w+) \S+|--json", "", line).split()
    while (
        "\nSubcommands:" in help_for(*command) and words and re.fullmatch("[a-z][a-z-]*", words[0])
    ):
        assert f"\n  {words[0]} " in help_for(*command).partition("\nSubcommands:")[2], line
        command.append(words.pop(0))
    for option in re.findall(r"(?<![\w-])--[a-z][a-z-]*", line):
        assert re.search(rf"{option}(?![\w-])", help_for() + help_for(*command)), line


@each_page
def test_tmctl_commands(page):
    scripts = "".join(snippet.text for snippet in snippets("sh", [page])).replace("\\\n", "")
    for line in re.findall(r"\btmctl ([^|#)\n]*)", scripts) + re.findall(
        "`tmctl ([^`]*)`", prose(page)
    ):
        check_tmctl(line)


@pytest.mark.parametrize("line", ["lisp", "abort ID --because x"])
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(AssertionError):
        check_tmctl(line)


def completed(config, folder):
    """Adds what a snippet leaves out, and puts local files and accounts in place of its own."""
    keys = tomllib.loads(config)
    if "socket" not in keys:
        config = 'socket = "/run/tmd/tmd.sock"\ndata_dir = "/var/lib/tmd"\n' + config
    for name, scheme in [("orders", "postgresql"), ("stock", "mysql")]:
        if name not in keys.get("resources", {}):
            config += f'[resources.{name}]\nurl = "{scheme}://tmd@db/{name}"\n'
    config = re.sub(r'"/etc/tmd/[\w.-]*\.(pem|key)"', rf'"{folder}/\1"', config)
    config = re.sub(r'"/etc/tmd/[\w.-]*"', f'"{folder}/secret"', config)
    return re.sub(r"(?m)^(admins|applications) = \[.*\]", r'\1 = ["root"]', config)


@pytest.fixture(scope="module")
def secrets(tmp_path_factory):
    folder = tmp_path_factory.mktemp("secrets")
    (folder / "secret").write_text("0123456789abcdef" * 2)
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=tmd -keyout key -out pem"
    must_run("openssl", *request.split(), cwd=folder)
    return folder


@pytest.mark.parametrize("snippet", snippets("toml"), ids=str)
def test_configs(snippet, secrets):
    config = secrets / "tmd.toml"
    config.write_text(completed(snippet.text, secrets))
    must_run(PROGRAMS / "tmd", "--config", config, "--check-config")


@pytest.mark.parametrize("snippet", snippets("python"), ids=str)
def test_python_names(snippet, monkeypatch):
    monkeypatch.syspath_prepend(PROGRAMS.parent / "python")
    import tmd

    owners = {"tmd": tmd, "client": tmd.Client, "tx": tmd.Transaction, "part": tmd.Part}
    for node in ast.walk(ast.parse(snippet.text.replace("{..., ", "{"))):
        if isinstance(node, ast.Import) and node.names[0].name.startswith("tmd."):
            __import__(node.names[0].name)
        if isinstance(node, ast.Attribute) and (owner := owners.get(getattr(node.value, "id", ""))):
            assert hasattr(owner, node.attr), f"{node.value.id}.{node.attr}"


@pytest.mark.parametrize(("language", "dialect"), [("cpp", "c++20"), ("c", "c11")])
def test_programs_compile(language, dialect):
    """Each snippet becomes the body of a function, after the names that it takes for given."""
    source = Path(__file__).with_name(f"given.{language}.in").read_text()
    for number, snippet in enumerate(snippets(language)):
        includes = re.compile(r"^#include .*", re.MULTILINE)
        source += "".join(line + "\n" for line in includes.findall(snippet.text))
        source += f'int snippet{number}(void) {{\n#line {snippet.line} "{snippet.page}"\n'
        source += includes.sub("", snippet.text) + "return 0;\n}\n"
    folders = [
        *ROOT.glob("[xc]*/include"),
        *ROOT.glob("[ac]*/*/include"),
        ROOT / "client/c/include/tmd/xopen",
    ]
    flags = must_run("pkgconf", "--cflags", "libpq", "libmariadb").split()
    must_run(
        *[
            os.environ["CXX"],
            "-fsyntax-only",
            "-x",
            dialect.rstrip("0123456789"),
            f"-std={dialect}",
        ],
        *["-pedantic-errors", *flags, *(f"-I{folder}" for folder in folders), "-"],
        input=source,
    )
