"""The files in deploy/, as far as they can be tried with no Docker engine and no cluster."""

import json
import os
import re
import shlex
import shutil
import socket
import subprocess
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import yaml
from programs import ROOT, run, running, wait_for

DEPLOY = ROOT / "deploy"
AS_ROOT = ["sudo"] if os.geteuid() else []


@pytest.fixture
def chart(release):
    return next(release.glob("fahao-chart-*.tgz"))


def rendered(chart, *values):
    Path("all.yaml").write_text(run("helm", "template", "ids", chart, *(f"--set={value}" for value in values)))
    run("kubernetes-validate", "--strict", "all.yaml")
    resources = yaml.safe_load_all(Path("all.yaml").read_text())
    return {f"{resource['kind']}/{resource['metadata']['name']}": resource["spec"] for resource in resources}


def test_the_chart_is_valid_and_never_restarts_a_node_for_its_store(chart):
    run("helm", "lint", "--strict", chart, "--set=secret=ids")
    specs = rendered(chart, "secret=ids", "resp=true", "args={--require-token}")
    pod = specs["StatefulSet/ids"]["template"]
    (container,) = pod["spec"]["containers"]
    assert {container[probe]["httpGet"]["path"] for probe in ("startupProbe", "livenessProbe")} == {"/healthz"}
    assert specs["PodDisruptionBudget/ids"]["selector"]["matchLabels"] == specs["Service/ids"]["selector"]
    assert specs["Service/ids"]["selector"] == pod["metadata"]["labels"]
    assert [port["port"] for port in specs["Service/ids"]["ports"]] == [8080, 6379]


def test_each_node_keeps_its_name_and_its_disk(chart):
    specs = rendered(chart, "secret=ids")
    nodes = specs["StatefulSet/ids"]
    names = specs[f"Service/{nodes['serviceName']}"]
    assert (names["clusterIP"], names["selector"]) == ("None", nodes["template"]["metadata"]["labels"])
    assert nodes["podManagementPolicy"] == "Parallel"

    pod, (claim,) = nodes["template"]["spec"], nodes["volumeClaimTemplates"]
    (container,), image = pod["containers"], (DEPLOY / "Dockerfile").read_text()
    (mount,) = container["volumeMounts"]
    assert (mount["name"], pod.get("volumes")) == (claim["metadata"]["name"], None)
    assert f"FAHAO_DATA_DIR={mount['mountPath']}" in image
    assert re.search(rf"^USER \d+:{pod['securityContext']['fsGroup']}$", image, re.MULTILINE)
    assert "FAHAO_RELEASE_ON_STOP" not in [variable["name"] for variable in container["env"]]


@pytest.mark.parametrize(
    ("values", "size", "storage_class"),
    [([], "1Gi", None), (["disk=null"], "1Gi", None), (["disk.size=20Gi", "disk.storageClass=ssd"], "20Gi", "ssd")],
)
def test_the_disk_has_the_size_and_class_that_are_asked_for(chart, values, size, storage_class):
    (claim,) = rendered(chart, "secret=ids", *values)["StatefulSet/ids"]["volumeClaimTemplates"]
    assert claim["spec"]["resources"]["requests"]["storage"] == size
    assert claim["spec"].get("storageClassName") == storage_class


@pytest.mark.parametrize("value", ["disk.size=1", "disk.size=1GB", "disk.class=ssd"])
def test_a_mistyped_disk_is_refused(chart, value):
    command = ["helm", "template", "ids", chart, "--set=secret=ids", f"--set={value}"]
    assert "schema" in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_the_chart_starts_no_pod_without_a_shared_store(chart, binary):
    unset = subprocess.run(["helm", "template", "ids", chart], capture_output=True, text=True, check=False)
    assert "set secret to the name of a Secret" in unset.stderr
    (container,) = rendered(chart, "secret=ids")["StatefulSet/ids"]["template"]["spec"]["containers"]
    variables = {given["name"]: given["value"] for given in container["env"] if "value" in given}
    variables |= {"FAHAO_DATA_DIR": "data", "FAHAO_HTTP": "127.0.0.1:0"}
    for store in [{}, {"FAHAO_STORE": ""}, {"FAHAO_STORE": "sqlite:ids.db"}]:
        command = [binary, *container["args"]]
        ended = subprocess.run(command, env=variables | store, capture_output=True, text=True, check=False)
        assert (ended.returncode, "require_shared_store" in ended.stderr) == (1, True), ended.stderr


def test_the_chart_requires_a_token_unless_it_is_told_otherwise(chart):
    def switches(*values):
        (container,) = rendered(chart, "secret=ids", *values)["StatefulSet/ids"]["template"]["spec"]["containers"]
        return {given["name"] for given in container["env"]} & {"FAHAO_REQUIRE_TOKEN", "FAHAO_ALLOW_ANONYMOUS"}

    assert (switches(), switches("allowAnonymous=true")) == ({"FAHAO_REQUIRE_TOKEN"}, {"FAHAO_ALLOW_ANONYMOUS"})
    command = ["helm", "template", "ids", chart, "--set=secret=ids", "--set=allowAnonymous=null"]
    assert "set allowAnonymous" in subprocess.run(command, capture_output=True, text=True, check=False).stderr


def test_compose_gives_its_nodes_one_store():
    command = ["docker-compose", "--file", DEPLOY / "compose.yaml", "config"]
    services = yaml.safe_load(run(*command, DB_PASSWORD="secret", FAHAO_ADMIN_TOKEN="token"))["services"]
    stores = [services[name]["environment"]["FAHAO_STORE"] for name in ("ids-1", "ids-2")]
    assert stores == ["postgres://fahao:secret@db/fahao"] * 2
    assert services["ids-1"]["environment"]["FAHAO_REQUIRE_TOKEN"] == "true"
    build = services["ids-1"]["build"]
    assert Path(build["context"], build["dockerfile"]) == DEPLOY / "Dockerfile"


def lay_out_image(root, binary):
    """Does what the Dockerfile's last stage says, and returns its other instructions."""
    stage = (DEPLOY / "Dockerfile").read_text().split("FROM scratch\n")[1]
    lines = [line.split(" ", 1) for line in stage.splitlines()]
    for *options, source, target in (arguments.split() for word, arguments in lines if word == "COPY"):
        path = root / target[1:]
        path.parent.mkdir(parents=True, exist_ok=True)
        if source == "/empty":
            path.mkdir()
        else:
            shutil.copy(binary if source.endswith("/fahao") else source, path)
        for owner in (option.split("=")[1] for option in options if option.startswith("--chown")):
            run(*AS_ROOT, "chown", owner, path)
    # A static binary has none, but the one that is packed for a quick test does.
    libraries = subprocess.run(["ldd", binary], capture_output=True, text=True, check=False).stdout
    for library in re.findall(r"/\S+", libraries):
        run("cp", "--parents", library, root)
    # A container runtime adds this.
    (root / "etc/hosts").write_text("127.0.0.1 localhost\n")
    return dict(lines)


def test_the_images_command_runs_as_its_user_on_its_files(binary, tmp_path):
    root = tmp_path / "image"
    image = lay_out_image(root, binary)
    variables = [*image["ENV"].split(), "FAHAO_REQUIRE_TOKEN=true", "FAHAO_STORE=sqlite:/var/lib/fahao/ids.db"]
    chroot = ["env", "-i", *variables, shutil.which("chroot"), f"--userspec={image['USER']}", str(root)]
    entry, health = json.loads(image["ENTRYPOINT"]), json.loads(image["HEALTHCHECK"].split("CMD ")[1])
    serve, ready, draw = (
        shlex.join(chroot + words) for words in (entry + json.loads(image["CMD"]), health, [*entry, "next", "default"])
    )
    # In a network of its own, since it listens on every address.
    script = f"""ip link set lo up; ! {ready} || exit; {serve} >&2 &
        until {ready} >&2; do kill -0 $! || exit; sleep 0.1; done; {draw}; kill $!; wait $!"""
    try:
        assert run(*AS_ROOT, "unshare", "--net", "--pid", "--kill-child", "sh", "-c", script) == "1\n"
    finally:
        run(*AS_ROOT, "rm", "--recursive", root)


def test_every_query_of_the_dashboard_gives_figures():
    server = os.environ["FAHAO_SERVERS"]
    scrape = {"job_name": "fahao", "static_configs": [{"targets": [server.removeprefix("http://")]}]}
    Path("prometheus.yml").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [scrape]}))
    with socket.create_server(("127.0.0.77", 0)) as probe:
        address = "{}:{}".format(*probe.getsockname())
    panels = json.loads((DEPLOY / "dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel["targets"]]
    assert len(queries) > 10

    def figures(query):
        for name in ("default", "snowflake"):
            urlopen(f"{server}/v1/ids/{name}").close()
        query = query.replace("$instance", ".*").replace("$__rate_interval", "1m")
        with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': query})}") as reply:
            return [series for series in json.load(reply)["data"]["result"] if series["value"][1] != "NaN"]

    with running("prometheus", "--config.file=prometheus.yml", f"--web.listen-address={address}") as prometheus:
        wait_for(lambda: subprocess.call(["curl", "-fso", "ready", f"{address}/-/ready"]) == 0, prometheus)
        for query in queries:
            print(query)
            wait_for(lambda query=query: figures(query), prometheus)
