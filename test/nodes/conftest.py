import os
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from support.paths import ROOT, SHARED

PROFILE = SHARED / "ros/shared-memory.xml"
os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
os.environ.update(
    FASTRTPS_DEFAULT_PROFILES_FILE=str(
        PROFILE if PROFILE.exists() else ROOT / "test/support/shared_memory.xml"
    ),
    RMW_IMPLEMENTATION="rmw_fastrtps_cpp",
    ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT",
    ROS_DOMAIN_ID=str(30 + 30 * (sys.version_info < (3, 11)) + os.getpid() % 30),
    ROS_PYTHON_CHECK_FIELDS="1",
)
os.environ.pop("ROS_HOME", None)  # The nodes keep their last fix in each test's own home.

import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from nodes.scripted import Script
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage

from cmpr_ros.nodes import localizer_node
from cmpr_ros.nodes.running import spin

TYPES = {
    kind.__name__: kind
    for kind in (Image, CompressedImage, CameraInfo, PointCloud2, Odometry, TFMessage)
}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The package's prefix after `colcon build`."""
    folder = tmp_path_factory.mktemp("workspace")
    subprocess.run(
        [sys.executable, "-m", "colcon", "build", "--paths", ROOT], cwd=folder, check=True
    )
    return folder / "install/cmpr_ros"


class Process:
    """An installed executable, started as `ros2 run` starts it."""

    def __init__(self, prefix, folder, verb, arguments):
        self._log = folder / f"{verb}-{time.monotonic_ns()}.log"
        paths = [
            *map(str, prefix.glob("**/*-packages")),
            *os.environ.get("PYTHONPATH", "").split(":"),
        ]
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [prefix / "lib/cmpr_ros" / verb, *map(str, arguments)],
                env={**os.environ, "PYTHONPATH": ":".join(paths)},
                cwd=folder,
                stdout=log,
                stderr=log,
            )

    @property
    def output(self):
        return self._log.read_text()

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        assert self.process.wait(30) == 0, self.output
        assert "Traceback" not in self.output


class Robot:
    """The rest of the ROS graph."""

    def __init__(self, prefix, folder):
        self._prefix, self._folder = prefix, folder
        self.node, self._executor = rclpy.create_node("robot"), SingleThreadedExecutor()
        self._executor.add_node(self.node)
        self._publishers, self.processes, self.heard = {}, [], defaultdict(list)
        self.listen("/diagnostics", DiagnosticArray)

    def start(self, verb, *arguments, **parameters):
        words = [word for name, value in parameters.items() for word in ("-p", f"{name}:={value}")]
        self.processes.append(
            Process(self._prefix, self._folder, verb, [*arguments, "--ros-args", *words])
        )
        return self.processes[-1]

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, [process.output for process in self.processes]
            self._executor.spin_once(timeout_sec=0.02)

    def pause(self):
        """Between the images of a running camera."""
        due = time.monotonic() + 0.03
        self.until(lambda: time.monotonic() > due)

    def repeat_until(self, sent, condition):
        """A message that is sent just as its reader is discovered can be lost."""
        for _ in range(4):
            again = time.monotonic() + 6
            self.until(lambda again=again: condition() or time.monotonic() > again)
            if condition():
                return
            self.send(sent)
        self.until(condition, 10)

    def listen(self, topic, kind):
        self.node.create_subscription(kind, topic, self.heard[topic].append, 100)

    def advertise(self, each, reliable=True):
        """The publisher for an outgoing message."""
        if each.topic not in self._publishers:
            qos = QoSProfile(depth=100)
            if each.topic.endswith("tf_static"):
                qos.durability = DurabilityPolicy.TRANSIENT_LOCAL
            elif not reliable:
                qos.reliability = ReliabilityPolicy.BEST_EFFORT
            kind = TYPES[each.message.__msgtype__.split("/")[-1]]
            self._publishers[each.topic] = self.node.create_publisher(kind, each.topic, qos)
        return self._publishers[each.topic]

    def withdraw(self, topic):
        self.node.destroy_publisher(self._publishers.pop(topic))

    def send(self, each, reliable=True):
        """Publishes an outgoing message, once the node has subscribed to its topic."""
        self.until(self.advertise(each, reliable).get_subscription_count)
        if hasattr(each.message, "data") and len(each.message.data) > 50_000:
            # The Fast DDS wheels garble about one large message in a hundred, by its last bytes.
            each = replace(
                each, message=replace(each.message, data=np.pad(each.message.data, (0, 256)))
            )
        self._publishers[each.topic].publish(each.serialized())

    def call(self, service, request=None, kind=Trigger):
        client = self.node.create_client(kind, service)
        self.until(client.service_is_ready)
        future = client.call_async(request or kind.Request())
        self.until(future.done)
        return future.result()

    @property
    def status(self):
        heard = self.heard["/diagnostics"]
        return {pair.key: pair.value for pair in heard[-1].status[0].values} if heard else {}

    @property
    def cameras(self):
        """Each camera's entry on /diagnostics, by its topic."""
        heard = self.heard["/diagnostics"]
        return (
            {each.name.partition(": ")[2]: each for each in heard[-1].status[1:]} if heard else {}
        )


@pytest.fixture
def robot(installed, tmp_path):
    rclpy.init()
    made = Robot(installed, tmp_path)
    yield made
    for each in made.processes:
        each.process.terminate()
        each.process.wait(30)
    made.node.destroy_node()
    rclpy.shutdown()


class Hosted:
    """The localizer node in this process, with a `script` in place of its estimator."""

    def __init__(self, robot, stored, script):
        self._robot, self._stored, self.script, self._running = robot, stored, script, None

    def start(self, *ros_args, **parameters):
        given = {"map": self._stored, **parameters}
        words = [word for name, value in given.items() for word in ("-p", f"{name}:={value}")]
        node = localizer_node.LocalizerNode(cli_args=["--ros-args", *ros_args, *words])
        stop, pool = threading.Event(), ThreadPoolExecutor(2)
        jobs = [pool.submit(node.work, stop), pool.submit(spin, node, stop.is_set)]
        self._running = (node, stop, jobs)
        return self.script

    def stop(self):
        if self._running:
            (node, stop, jobs), self._running = self._running, None
            stop.set()
            self.script.may_run.set()
            for job in jobs:
                job.result(30)
            node.destroy_node()


@pytest.fixture
def hosted(robot, town, model, monkeypatch):
    """For what the node does around the estimator. It starts at once, and needs no tuning."""
    made = Hosted(robot, town / "map", Script())
    every = localizer_node.every
    monkeypatch.setattr(localizer_node, "every", lambda node, _, report: every(node, 0.05, report))
    monkeypatch.setattr(localizer_node, "load_model", lambda _: model)
    monkeypatch.setattr(localizer_node, "Localizer", made.script.localizer)
    yield made
    made.stop()
