import os
import shutil
import subprocess
import sys

import pytest
from support.bags import recorded
from support.paths import ROOT, contents

import cmpr_ros

# Runs where `lo` is the only interface, since Ray listens on all of them.
ON_A_CLUSTER = """
import fcntl, os, signal, socket, struct, sys, tempfile, threading, time
from pathlib import Path
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 0x41))  # Brings it up.
from ray.cluster_utils import Cluster
from cmpr_ros.cli.main import main

def kill_a_working_worker():
    while True:
        for process in Path("/proc").glob("[0-9]*"):
            try:
                ours = (process / "ns/net").readlink() == Path("/proc/self/ns/net").readlink()
                if ours and (process / "cmdline").read_bytes().startswith(b"ray::_map_one"):
                    os.kill(int(process.name), signal.SIGKILL)
                    return print("killed a worker", flush=True)
            except OSError:
                pass
        time.sleep(0.02)

with tempfile.TemporaryDirectory() as scratch:
    head = dict(num_cpus=2, include_dashboard=False, object_store_memory=2 * 10**8)
    head.update(node_ip_address="127.0.0.1")
    os.environ["RAY_TMPDIR"] = scratch
    cluster = Cluster(initialize_head=True, head_node_args=head)
    threading.Thread(target=kill_a_working_worker, daemon=True).start()
    status = main(["build_map", "--ray", cluster.address, *sys.argv[1:]])
    cluster.shutdown()
sys.exit(status)
"""
ISOLATED = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]


def test_ray_gives_the_same_map_though_a_worker_is_killed(sample, tmp_path):
    pytest.importorskip("ray")
    if not shutil.which("unshare") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("a network namespace is needed to keep Ray on loopback")
    bags = [tmp_path / f"{part}.db3" for part in range(3)]
    for part, bag in enumerate(bags):
        stamps = sample.stamps[2 * part : 2 * part + 2]
        recorded(bag, [m for m in sample.messages() if m.stamp in stamps or m.topic == "tf_static"])
    env = {
        **os.environ,
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "PYTHONPATH": str(ROOT),
    }
    command = [
        *ISOLATED,
        sys.executable,
        "-c",
        ON_A_CLUSTER,
        "--bag",
        *bags,
        "--out",
        tmp_path / "fleet",
    ]
    assert "killed a worker" in subprocess.check_output(command, env=env, text=True, timeout=240)
    assert contents(tmp_path / "fleet") == contents(cmpr_ros.build_map(*bags).folder)
