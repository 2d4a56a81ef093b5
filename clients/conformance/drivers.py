"""Each client as a process that obeys one line at a time."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CLIENTS = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", CLIENTS.parent / "target"))
JAVA_TARGET = CLIENTS / "java/client/target"
JAVA_JAR = JAVA_TARGET / "fahao-client-0.2.0.jar"
PYTHON_DRIVER = ["-X", "utf8", f"{CLIENTS}/python/tests/conformance.py"]

COMMANDS: dict[str, list[str | Path]] = {
    "rust": [TARGET / "debug/examples/conformance"],
    "java": ["java", "-cp", f"{JAVA_JAR}:{JAVA_TARGET}/test-classes", "io.fahao.ConformanceDriver"],
    "go": [TARGET / "clients/go-conformance"],
    "node": ["node", CLIENTS / "node/test/conformance.js"],
    "python": [os.environ.get("FAHAO_OLDEST_PYTHON", sys.executable), *PYTHON_DRIVER, "Client"],
    "python-async": [sys.executable, *PYTHON_DRIVER, "AsyncClient"],
}


@dataclass
class Answer:
    ids: list[str]
    code: str | None = None
    detail: str = ""


class Driver:
    def __init__(self, language: str) -> None:
        environment = {**os.environ, "PYTHONPATH": str(CLIENTS / "python/src"), "GORACE": "halt_on_error=1"}
        self._process = subprocess.Popen(
            COMMANDS[language], stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8", env=environment
        )

    def open(
        self, servers: list[str], token: str = "", ca_file: str = "", timeout_ms: int = 10_000, step: int = 100
    ) -> None:
        assert self._ask("open", ",".join(servers), token, ca_file, timeout_ms, step).code is None

    def draw(self, call: str, name: str = "orders", count: int = 1, key: str = "", shard: int | str = "") -> Answer:
        return self._ask(call, name, count, key, shard)

    def enter(
        self, call: str, name: str, ref: str, key: str = "", reason: str = "", date: str = "", label: str = ""
    ) -> Answer:
        return self._ask(call, name, ref, key, reason, date, label)

    def double(self, sharded: str, bits: int) -> None:
        assert self._ask("double", sharded, bits).code is None

    def drop(self) -> None:
        assert self._ask("drop").code is None

    def close(self) -> None:
        assert self._ask("close").code is None

    def end(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _ask(self, *words: object) -> Answer:
        assert self._process.stdin and self._process.stdout
        print(*words, sep="\t", file=self._process.stdin, flush=True)
        outcome, *rest = self._process.stdout.readline().rstrip().split("\t")
        assert outcome in ("ok", "error"), f"the driver answered {outcome!r} to {words}"
        return Answer(rest) if outcome == "ok" else Answer([], rest[0], " ".join(rest[1:]))
