import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from support.bags import assert_same_recording, recorded
from support.stacks import poses_on

import cmpr_ros
from cmpr_ros.geometry.trajectory import SECOND
from cmpr_ros.geometry.transforms import BODY_FROM_OPTICAL, from_euler, invert, rigid, to_pose
from cmpr_ros.recordings.outgoing import (
    Outgoing,
    header,
    odometry_message,
    transform_message,
)
from cmpr_ros.simulation.drive import SimulatedDrive
from cmpr_ros.simulation.settings import PassSettings


@pytest.mark.parametrize("kind", ["Odometry", "PoseStamped", "PoseWithCovarianceStamped"])
def test_poses_from_a_topic(sample, tmp_path, kind):
    goal = next(poses_on(sample, "goal_pose", "PoseStamped"))
    messages = [*sample.messages("tf"), *poses_on(sample, "pose", kind), goal]
    assert_same_recording(recorded(tmp_path / "b.db3", messages), sample)


def test_odometry_of_another_frame_under_a_map_transform(sample, tmp_path):
    map_from_odom, mount = from_euler(yaw=1, translation=(5, 6, 0)), sample.scan.base_from_lidar
    odometry = poses_on(
        sample,
        "odom",
        parent="odom",
        child="lidar",
        change=lambda p: invert(map_from_odom) @ p @ mount,
    )
    correction = poses_on(sample, "tf", "tf", child="odom", change=lambda p: map_from_odom)
    found = recorded(tmp_path / "b.db3", [*sample.messages("tf"), *odometry, *correction])
    assert_same_recording(found, sample)
    assert (found.poses().frame, found.odometry().frame) == ("map", "odom")


def test_a_topic_that_repeats_tf_is_no_second_choice(sample, tmp_path):
    assert_same_recording(
        recorded(tmp_path / "b.db3", [*sample.messages(), *poses_on(sample, "odom")]), sample
    )


def test_late_piecemeal_static_transforms_with_slashes(sample, tmp_path):
    mounts = {
        "/lidar": sample.scan.base_from_lidar,
        "/camera_optical": sample.image.camera.base_from_camera,
    }
    late = [
        Outgoing(sample.stamps[-1], "tf_static", transform_message(0, "/base_link", {k: v}))
        for k, v in mounts.items()
    ]
    messages = sample.messages("tf_static")
    for each in messages:
        if each.topic != "tf":
            each.message.header.frame_id = "/" + each.message.header.frame_id
    assert_same_recording(recorded(tmp_path / "b.db3", messages + late), sample)


def test_mounts_sent_once_on_tf(sample, tmp_path):
    messages = [
        replace(each, topic="tf") if each.topic == "tf_static" else each
        for each in sample.messages()
    ]
    found = recorded(tmp_path / "b.db3", messages)
    np.testing.assert_allclose(
        list(found.scans())[-1].load().base_from_lidar, sample.scan.base_from_lidar
    )


def test_a_bag_with_only_the_lidars_own_odometry(sample, tmp_path):
    odometry = poses_on(
        sample, "odom", child="lidar", change=lambda p: p @ sample.scan.base_from_lidar
    )
    recorded(tmp_path / "b.db3", [*sample.messages("tf", "tf_static"), *odometry])
    stored = cmpr_ros.build_map(tmp_path / "b.db3")
    np.testing.assert_allclose(
        stored.pose(1), sample.poses[1] @ sample.scan.base_from_lidar, atol=1e-9
    )


def test_slow_poses_are_interpolated_and_gaps_are_counted(sample, tmp_path, caplog):
    """There is a pose 50 ms before and after each scan, but none around the fourth."""
    drive = SimulatedDrive(PassSettings(town=3, length=200)).poses()
    stamps = [s + step for s in sample.stamps for step in (-SECOND // 20, SECOND // 20)]
    kept = [
        Outgoing(stamp, "odom", odometry_message(stamp, "map", "base_link", drive.at(stamp)))
        for stamp in stamps[:6] + stamps[8:]
    ]
    recorded(tmp_path / "b.db3", [*sample.messages("tf"), *kept])
    stored = cmpr_ros.build_map(tmp_path / "b.db3", max_pose_gap=0.5, spacing=0)
    assert stored.places["scan"].tolist() == [0, 1, 2, 4, 5]
    lidar = (sample.poses @ sample.scan.base_from_lidar)[[0, 1, 2, 4, 5], :3, 3]
    np.testing.assert_allclose(stored.positions, lidar, atol=0.05)
    assert "skipped 1 of 6 scans: without a pose" in caplog.text


def test_utm_coordinates_change_nothing_by_a_millimetre(sample, tmp_path):
    utm, results = rigid(translation=(456_789.123, 5_432_109.876, 250)), []
    for name, shift in (("near", np.eye(4)), ("far", utm)):
        recorded(
            tmp_path / f"{name}.db3",
            [*sample.messages("tf"), *poses_on(sample, "odom", change=shift.__matmul__)],
        )
        cmpr_ros.build_map(tmp_path / f"{name}.db3", out=tmp_path / name)
        stored = cmpr_ros.Map(tmp_path / name)
        best = cmpr_ros.open_localizer(tmp_path / name).locate(sample.image).candidates[0]
        results.append(invert(shift) @ [best.pose, *map(stored.pose, range(6))])
    np.testing.assert_allclose(*results, atol=1e-3)


def test_a_lidar_on_its_uptime_clock(sample, tmp_path, refusal):
    messages = sample.messages()
    for each in messages:
        if each.topic == "points":
            each.message.header = header(each.stamp - sample.stamps[0] + 90 * SECOND, "lidar")
    recorded(tmp_path / "b.db3", messages)
    line = refusal("build_map", "--bag", tmp_path / "b.db3")
    assert "90.0 to 92.0 s (1970-01-01)" in line
    assert "1700000000.0 to 1700000002.0 s (2023-11-14)" in line


@pytest.mark.parametrize(
    ("topic", "option"),
    [("points", "--lidar-topic"), ("odom", "--pose-topic")],
)
def test_several_topics_are_listed_with_their_option(sample, tmp_path, cli, refusal, topic, option):
    messages = [*sample.messages("tf"), *poses_on(sample, "odom")]
    recorded(
        bag := tmp_path / "b.db3",
        messages + [replace(m, topic=f"{topic}_2") for m in messages if m.topic == topic],
    )
    line = refusal("build_map", "--bag", bag)
    assert f"(/{topic}, /{topic}_2)" in line
    assert option in line
    assert cli("build_map", "--bag", bag, option, f"{topic}_2")


@pytest.mark.parametrize(
    ("missing", "verb", "words"),
    [
        ("points", "build_map", "no LiDAR (PointCloud2) topic"),
        ("tf", "build_map", "--odometry"),
        ("tf_static", "build_map", "no transform joins the LiDAR's frame 'lidar' to 'base_link'"),
        ("image", "localize", "no camera topic"),
        ("camera_info", "localize", "--calibration"),
    ],
)
def test_what_is_missing_is_named(sample, town, tmp_path, refusal, missing, verb, words):
    recorded(tmp_path / "b.db3", sample.messages(missing))
    assert words in refusal(
        verb, "--bag", tmp_path / "b.db3", *(["--map", town / "map"] if verb == "localize" else [])
    )


def test_livox_custom_messages(sample, tmp_path, refusal):
    recorded(tmp_path / "b.db3", sample.messages())
    with closing(sqlite3.connect(tmp_path / "b.db3")) as database, database:
        database.execute(
            "UPDATE topics SET type = 'livox_ros_driver2/msg/CustomMsg' WHERE name = '/points'"
        )
    assert "xfer_format" in refusal("build_map", "--bag", tmp_path / "b.db3")


def test_inspect_catches_a_body_frame(sample, tmp_path, cli):
    body = sample.image.camera.base_from_camera @ BODY_FROM_OPTICAL.T
    mounts = transform_message(
        0, "base_link", {"camera_optical": body, "lidar": sample.scan.base_from_lidar}
    )
    recorded(
        tmp_path / "b.db3",
        [*sample.messages("tf_static"), Outgoing(sample.stamps[0], "tf_static", mounts)],
    )
    assert "body frame; stamp images with the optical frame" in cli(
        "inspect", tmp_path / "b.db3", "--picture", tmp_path / "p.png"
    )


def test_a_calibration_file_stands_in_for_the_bags(sample, tmp_path):
    lens = sample.image.camera.lens
    (tmp_path / "rig.yaml").write_text(
        f"""image_width: {lens.width}
image_height: {lens.height}
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [{lens.fx}, 0, {lens.cx}, 0, {lens.fy}, {lens.cy}, 0, 0, 1]
base_from_camera: {to_pose(sample.image.camera.base_from_camera).tolist()}
base_from_lidar: {sample.scan.base_from_lidar.tolist()}
""",
        encoding="utf-8-sig",
        newline="\r\n",
    )
    found = recorded(
        tmp_path / "b.db3",
        sample.messages("tf_static", "camera_info"),
        calibration=str(tmp_path / "rig.yaml"),
    )
    assert_same_recording(found, sample)


SAVED = {
    "plain": lambda rows: "\n".join(" ".join(row) for row in rows),
    "commented": lambda rows: (
        "# time x y z\n\n" + "".join("  " + "\t".join(row) + " \r\n" for row in rows)
    ),
    "spreadsheet": lambda rows: (
        "\ufefft,x,y,z,qx,qy,qz,qw\r\n" + "\r\n".join(",".join(row) for row in rows)
    ),
    "decimal commas": lambda rows: "\n".join(";".join(row).replace(".", ",") for row in rows),
}


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("layout", ["tum", "kitti"])
def test_pose_files_as_people_save_them(sample, tmp_path, layout, saved):
    rows = [
        [f"{s // SECOND}.{s % SECOND:09d}", *map(str, to_pose(p))]
        if layout == "tum"
        else [f"{v:e}" for v in p[:3].ravel()]
        for s, p in zip(sample.stamps, sample.poses, strict=True)
    ]
    (tmp_path / "poses.txt").write_bytes(SAVED[saved](rows).encode())
    assert_same_recording(
        recorded(tmp_path / "b.db3", sample.messages("tf"), poses=str(tmp_path / "poses.txt")),
        sample,
        1e-4,
    )


def test_a_heading_gives_the_order_of_the_columns(sample, tmp_path):
    rows = [
        [s, *to_pose(p)[[0, 1, 2, 6, 3, 4, 5]], "ok"]
        for s, p in zip(sample.stamps, sample.poses, strict=True)
    ]
    lines = [
        "#timestamp [ns],p_x [m],p_y,p_z,q_w,q_x,q_y,q_z,note",
        *(",".join(map(str, r)) for r in rows),
    ]
    (path := tmp_path / "poses.csv").write_text("\n".join(lines))
    assert_same_recording(
        recorded(tmp_path / "b.db3", sample.messages("tf"), poses=str(path)), sample
    )


def test_pose_times_rounded_to_seconds_are_refused(sample, tmp_path, refusal):
    recorded(tmp_path / "b.db3", sample.messages("tf"))
    rows = [
        [round(s / SECOND), *to_pose(p)] for s, p in zip(sample.stamps, sample.poses, strict=True)
    ]
    np.savetxt(tmp_path / "poses.txt", rows)
    line = refusal("build_map", "--bag", tmp_path / "b.db3", "--poses", tmp_path / "poses.txt")
    assert "the times have been rounded" in line


def test_pose_times_in_milliseconds_are_refused_with_both_clocks(sample, tmp_path, refusal):
    recorded(tmp_path / "b.db3", sample.messages("tf"))
    rows = [[s // 10**6, *to_pose(p)] for s, p in zip(sample.stamps, sample.poses, strict=True)]
    np.savetxt(tmp_path / "poses.txt", rows)
    line = refusal("build_map", "--bag", tmp_path / "b.db3", "--poses", tmp_path / "poses.txt")
    assert "poses 1700.0 to 1700.0 s (1970-01-01)" in line
    assert "seconds or nanoseconds" in line


def test_a_bad_pose_line_is_named(sample, tmp_path, refusal):
    recorded(tmp_path / "b.db3", sample.messages())
    (tmp_path / "poses.txt").write_text("1 0 0 0 0 0 0 1\n2 0 0 zero 0 0 0 1\n")
    assert "line 2" in refusal(
        "build_map", "--bag", tmp_path / "b.db3", "--poses", tmp_path / "poses.txt"
    )
