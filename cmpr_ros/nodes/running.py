"""Starting and stopping a node, and its parameters."""

import signal
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from cmpr_ros.errors import InputError
from cmpr_ros.nodes.overrides import ignored_overrides
from cmpr_ros.nodes.settings import Parameters, parameter_fields
from cmpr_ros.settings import split_settings


@contextmanager
def ros(ros_args: list[str]) -> Iterator[threading.Event]:
    """ROS, with an event that SIGINT and SIGTERM set. The node itself decides when to stop."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    try:
        rclpy.init(args=["cmpr_ros", *ros_args], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"--ros-args: {str(error).splitlines()[0]}") from error
    try:
        yield stop
    finally:
        rclpy.shutdown()


def spin(node: Node, done: Callable[[], bool]) -> None:
    """Run a node's callbacks until a condition holds."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    while not done():
        executor.spin_once(timeout_sec=0.05)
    executor.remove_node(node)


def every(node: Node, seconds: float, callback: Callable[[], None]) -> None:
    """A timer that also runs while simulated time stands still."""
    node.create_timer(seconds, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))


def declare(node: Node, parameters: Parameters, changeable: Collection[str] = ()) -> list[Any]:
    """Declare a node's parameters, and give one instance of each settings class."""
    values = {}
    for field in parameter_fields(parameters):
        fixed = field.name not in changeable
        descriptor = ParameterDescriptor(
            description=field.metadata["doc"], read_only=fixed, dynamic_typing=True
        )
        default = [""] if field.default == () else field.default  # An empty list has no type.
        values[field.name] = node.declare_parameter(field.name, default, descriptor).value
    for warning in ignored_overrides(node._parameter_overrides, values, node.get_name(), sys.argv):
        node.get_logger().warning(warning)
    return split_settings(values, node.get_name(), *parameters)
