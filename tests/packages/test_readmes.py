"""Installs each client outside the checkout, from its folder and from its package, and runs its README's examples."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from programs import ROOT, run

CLIENTS = ROOT / "clients"
NEW_PROJECT = {
    "python": 'pip() { command pip "$@" --target=.; }',
    "go": "go mod init shop",
    "node": """echo '{"type":"module"}' >package.json; export npm_config_audit=false""",
}
SOURCES = pytest.mark.parametrize("source", ["folder", "package"])


@pytest.fixture
def packages(release):
    return release / "clients"


def examples(client, language):
    readme = (CLIENTS / client / "README.md").read_text(encoding="utf-8")
    blocks = re.findall(rf"^```{language}\n(.*?)^```", readme, re.MULTILINE | re.DOTALL)
    return [block.replace("http://localhost:8080", os.environ["FAHAO_SERVERS"]) for block in blocks]


def install(client, source, packages):
    """Runs the README's own command, in a new folder beside a fresh clone and the packages."""
    built = shutil.ignore_patterns("node_modules", "dist")
    shutil.copytree(CLIENTS / client, Path("fahao/clients") / client, ignore=built)
    Path("packages").symlink_to(packages)
    Path("shop").mkdir()
    os.chdir("shop")
    run("bash", "-ec", f"{NEW_PROJECT[client]}\n{examples(client, 'sh')[source == 'package']}")


def assert_orders(output, count):
    """They start just above 2^53, where a float would make two of them equal."""
    ids = re.findall(r"90071992\d{8}", output)
    assert len(set(ids)) == len(ids) == count, output


def assert_first_example(output, count):
    assert_orders(output, count)
    assert re.search(r"^acme-\d{4}\b", output, re.MULTILINE), output
    assert output.endswith("unknown_sequence\n")


@SOURCES
def test_python(source, packages):
    install("python", source, packages)
    first, asynchronous, double, _, _ = examples("python", "python")
    assert_first_example(run(os.environ["FAHAO_OLDEST_PYTHON"], "-c", first), 4)
    assert_orders(run(os.environ["FAHAO_OLDEST_PYTHON"], "-c", asynchronous), 1)
    assert run(os.environ["FAHAO_OLDEST_PYTHON"], "-c", double) == "1 CRN1\n"
    assert Path("fahao/py.typed").exists()


def test_django_and_sqlalchemy(packages):
    install("python", "package", packages)
    *_, django_model, sqlalchemy = examples("python", "python")
    assert_orders(run(sys.executable, "-c", sqlalchemy), 1)

    Path("shop").mkdir()
    Path("shop/__init__.py").touch()
    Path("shop/models.py").write_text(django_model)
    database = {"ENGINE": "django.db.backends.sqlite3", "NAME": "shop.db"}
    Path("settings.py").write_text(f"INSTALLED_APPS = ['shop']\nDATABASES = {{'default': {database}}}")
    script = "Order.objects.create(); Order.objects.bulk_create([Order(), Order()]); print(Order.objects.values('id'))"
    for command in (["makemigrations", "shop"], ["migrate"], ["shell", "--command", script]):
        output = run(sys.executable, "-m", "django", *command, DJANGO_SETTINGS_MODULE="settings")
    assert_orders(output, 3)


@SOURCES
def test_node(source, packages):
    install("node", source, packages)
    # The examples are TypeScript too, which tries the types that are shipped.
    for name, example in zip(["main.ts", "double.ts"], examples("node", "js"), strict=True):
        Path(name).write_text(example)
    options = ["--strict", "--skipLibCheck", "--module", "nodenext"]
    run(CLIENTS / "node/node_modules/.bin/tsc", *options, "main.ts", "double.ts")
    assert_first_example(run("node", "main.js"), 5)
    assert run("node", "double.js") == "1n\n"


def test_java(packages):
    client = f'io.fahao.FahaoClient.builder().servers("{os.environ["FAHAO_SERVERS"]}").build()'
    draw = f'try (var fahao = {client}) {{ System.out.println(fahao.nextId("orders")); }}'
    Path("Main.java").write_text(f"class Main {{ public static void main(String[] arguments) {{ {draw} }} }}")
    assert_orders(run("java", "--class-path", next(packages.glob("fahao-client-*.jar")), "Main.java"), 1)


def run_go(example):
    Path("main.go").write_text(example)
    return run("go", "run", ".")


@SOURCES
def test_go(source, packages, tmp_path, monkeypatch):
    # A cache of its own, since the shared one would keep an earlier build of this version.
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "_modules"))
    monkeypatch.setenv("GOFLAGS", f"{os.environ.get('GOFLAGS', '')} -modcacherw")
    monkeypatch.setenv("GOPROXY", "off")
    install("go", source, packages)
    first, double, _ = examples("go", "go")
    assert_first_example(run_go(first), 5)
    assert run_go(double) == "1 <nil>\n"


def test_gorm(packages):
    install("go", "folder", packages)
    run("go", "get", "gorm.io/gorm@v1.31.2", "gorm.io/driver/sqlite@v1.6.0")
    assert_orders(run_go(examples("go", "go")[-1]), 2)
