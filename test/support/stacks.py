"""The sample's drive, as other stacks would record it."""

from dataclasses import replace

import numpy as np

from cmpr_ros.geometry.transforms import UP, apply, from_euler, invert
from cmpr_ros.mapping.keyframes import KeyframePicker
from cmpr_ros.recordings.outgoing import (
    Outgoing,
    build,
    cloud_message,
    odometry_message,
    transform_message,
)

SAME = np.eye(4)


def poses_on(
    sample, topic, kind="Odometry", parent="map", child="base_link", change=lambda pose: pose
):
    for stamp, pose in zip(sample.stamps, sample.poses, strict=True):
        message = odometry_message(stamp, parent, child, change(pose))
        if kind == "PoseStamped":
            message = build("geometry_msgs/msg/PoseStamped", message.header, message.pose.pose)
        elif kind == "PoseWithCovarianceStamped":
            message = build(
                "geometry_msgs/msg/PoseWithCovarianceStamped", message.header, message.pose
            )
        elif kind == "tf":
            message = transform_message(stamp, parent, {child: change(pose)})
        yield Outgoing(stamp, topic, message)


def link(sample, parent, child, change=lambda pose: pose):
    """A moving transform, made from each true map_from_base."""
    return list(poses_on(sample, "tf", "tf", parent, child, change))


def fixed(sample, parent, child, matrix=SAME):
    return [Outgoing(sample.stamps[0], "tf_static", transform_message(0, parent, {child: matrix}))]


def clouds(sample, frame, frame_from_lidar=lambda pose: SAME, keep=lambda xyz: slice(None)):
    """The scans, moved into a frame, and cut to the points that `keep` picks."""
    found = []
    for stamp, pose, scan in zip(sample.stamps, sample.poses, sample.scans, strict=True):
        kept = keep(scan.xyz)
        xyz = apply(frame_from_lidar(pose), scan.xyz[kept].astype(float))
        message = cloud_message(stamp, replace(scan, xyz=xyz, intensity=scan.intensity[kept]))
        message.header.frame_id = frame
        found.append(Outgoing(stamp, "points", message))
    return found


def wheels(sample):
    """From a true pose to that of odometry that turns 0.6 degrees too far in each metre."""
    start = invert(sample.poses[0])
    return lambda pose: from_euler(yaw=0.01 * np.linalg.norm((start @ pose)[:3, 3])) @ start @ pose


def keyframes(recording, spacing=3.0):
    """What build_map would encode."""
    return list(KeyframePicker(spacing).of_drive(recording, recording.poses()))


def assert_true_keyframes(found, sample, world_from_map=SAME, metres=0.01):
    """Each scan is a keyframe: at the LiDAR, level, and with its points where they really are."""
    assert [each.stamp for each in found] == sample.stamps
    for each, pose, scan in zip(found, sample.poses, sample.scans, strict=True):
        lidar_from_cloud = (
            invert(world_from_map @ pose @ scan.base_from_lidar) @ each.map_from_cloud
        )
        np.testing.assert_allclose(lidar_from_cloud[:3, 3], 0, atol=metres)
        np.testing.assert_allclose(lidar_from_cloud[:3, 2], UP, atol=0.02)
        points = apply(lidar_from_cloud, each.cloud.xyz[:: len(each.cloud.xyz) // 8])
        gaps = np.linalg.norm(points[:, None] - scan.xyz, axis=2)
        assert np.nanmin(gaps, axis=1).max() < 0.05
