"""Two processes that start from one image of memory share no ID."""

import ast
import subprocess
import sys

import pytest

# A fork stands for the snapshot. Like a clone, it keeps its pid and runs none of the hooks for forks.
PROGRAM = """
import os, sys
import snapshot_restore_py as hooks

os.getpid = lambda: 1
os.register_at_fork = lambda **_: None
drawn = []

def draw():
    drawn.extend([ids.next_id("orders"), ids.next_id("snowflake"), *ids.next_ids("orders", 3)])

if sys.argv[2] == "other hooks draw":
    hooks.register_before_snapshot(draw)
    hooks.register_after_restore(draw)

import fahao, threading

ids = fahao.Client(sys.argv[1])
draw()
for hook, arguments, keywords in reversed(hooks.get_before_snapshot()):
    hook(*arguments, **keywords)
for thread in threading.enumerate():
    if thread.name == "fahao":
        thread.join()
print(drawn, flush=True)
drawn.clear()

if os.fork():
    os.wait()
for hook, arguments, keywords in hooks.get_after_restore():
    hook(*arguments, **keywords)
draw()
print(drawn, flush=True)
"""


@pytest.mark.parametrize("variant", ["alone", "other hooks draw"])
def test_lambdas_hooks_leave_nothing_to_clone(servers, variant):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, servers, variant], text=True)
    before, first, second = map(ast.literal_eval, output.splitlines())
    ids = before + first + second
    assert len(set(ids)) == len(ids) >= 15
    assert abs(first[-1] - second[-1]) >= 1000, "each clone leases again"
