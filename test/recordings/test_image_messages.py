import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.bags import recorded

from cmpr_ros.errors import InputError
from cmpr_ros.geometry.lens import Lens
from cmpr_ros.geometry.sensors import Camera, Image
from cmpr_ros.geometry.transforms import rigid
from cmpr_ros.recordings.image_messages import ENCODINGS, decode_depth, decode_image
from cmpr_ros.recordings.messages import COMPRESSED_IMAGE
from cmpr_ros.recordings.outgoing import (
    build,
    header,
    image_message,
    info_message,
    transform_message,
)
from cmpr_ros.recordings.recording import RecordingSettings
from cmpr_ros.recordings.robot import Robot
from cmpr_ros.views.camera import ViewCamera
from cmpr_ros.views.image_view import ImageViewer

RGB = cv2.resize(
    np.array([[[220, 40, 30], [30, 200, 60]], [[40, 60, 210], [128, 128, 128]]], "u1"), (64, 48)
)
GREY = np.repeat(RGB[..., 1:2], 3, axis=2)


def mosaic(order):
    raw = np.empty(RGB.shape[:2], np.uint8)
    for i, colour in enumerate(order):
        raw[i // 2 :: 2, i % 2 :: 2] = RGB[i // 2 :: 2, i % 2 :: 2, "rgb".index(colour)]
    return raw


RAW = {
    "rgb8": (RGB, RGB),
    "bgr8": (RGB[..., ::-1], RGB),
    "rgba8": (np.dstack([RGB, RGB[..., 0]]), RGB),
    "bgra8": (np.dstack([RGB[..., ::-1], RGB[..., 0]]), RGB),
    "rgb16": (RGB.astype("u2") * 257, RGB),
    "mono8": (GREY[..., 0], GREY),
    "mono16": (GREY[..., 0].astype("u2") * 257, GREY),
    "uyvy": (cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_UYVY), RGB),
    "yuyv": (cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_YUY2), RGB),
    "32FC1": (GREY[..., 0].astype("f4") / 255, GREY),
    "32FC3": (RGB[..., ::-1].astype("f4"), RGB),
    "64FC3": (RGB[..., ::-1] / 255, RGB),
    "yuv422": (cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_UYVY), RGB),
    "yuv422_yuy2": (cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_YUY2), RGB),
    **{f"bayer_{order}8": (mosaic(order), RGB) for order in ("rggb", "bggr", "gbrg", "grbg")},
}


def compressed(pixels, suffix, described):
    return build(
        COMPRESSED_IMAGE, header(0, "camera"), described, cv2.imencode(suffix, pixels)[1].ravel()
    )


@pytest.mark.parametrize("encoding", RAW)
@pytest.mark.parametrize("padding", [0, 5])
def test_raw_encodings(encoding, padding):
    message = image_message(0, RAW[encoding][0], encoding)
    message.data = np.pad(message.data.reshape(message.height, -1), ((0, 0), (0, padding))).ravel()
    message.step += padding
    lossy = encoding.startswith(("yu", "uy", "bayer"))
    np.testing.assert_allclose(decode_image(message), RAW[encoding][1].astype(int), atol=9 * lossy)


@pytest.mark.parametrize(
    ("encoding", "block", "order"),
    [("nv12", 2, (0, 1)), ("nv21", 2, (1, 0)), ("nv24", 1, (0, 1))],
)
def test_planar_yuv(encoding, block, order):
    planes = cv2.cvtColor(RGB, cv2.COLOR_RGB2YUV_I420)
    colour = planes[48:].reshape(2, 24, 32).repeat(2 // block, 1).repeat(2 // block, 2)
    message = image_message(0, planes[:48], encoding)
    message.data = np.append(planes[:48], np.dstack([colour[i] for i in order]))
    expected = cv2.cvtColor(planes, cv2.COLOR_YUV2RGB_I420).astype(int)
    np.testing.assert_allclose(decode_image(message), expected, atol=1)


def video_bag(sample, path, encoder, described, skipped=0):
    """Six shades of grey, with a key frame every three."""
    av = pytest.importorskip("av")
    codec = av.CodecContext.create(encoder, "w")
    codec.width, codec.height, codec.pix_fmt, codec.gop_size = 512, 192, "yuv420p", 3
    codec.options = {f"{encoder.removeprefix('lib')}-params": "scenecut=0:bframes=0"}
    frames = [av.VideoFrame.from_ndarray(np.full((192, 512, 3), 40 * i, "u1")) for i in range(6)]
    packets = [
        np.frombuffer(bytes(p), "u1") for frame in [*frames, None] for p in codec.encode(frame)
    ]
    images = [each for each in sample.messages() if each.topic == "image"]
    video = [
        replace(each, message=build(COMPRESSED_IMAGE, each.message.header, described, packet))
        for each, packet in zip(images, packets, strict=True)
    ]
    return recorded(path, sample.messages("image", "points") + video[skipped:])


@pytest.mark.parametrize(
    ("encoder", "described", "skipped", "first"),
    [("libx264", "h264", 0, 0), ("libx264", "H.264", 1, 3), ("libx265", "h265", 0, 0)],
)
def test_video_from_its_first_key_frame(sample, tmp_path, encoder, described, skipped, first):
    readings = list(video_bag(sample, tmp_path / "b.db3", encoder, described, skipped).images())
    assert [reading.stamp for reading in readings] == sample.stamps[first:]
    shades = [reading.load().pixels.mean() for reading in readings]
    np.testing.assert_allclose(shades, 40 * np.arange(first, 6), atol=4)


def test_video_without_its_library_names_it(sample, tmp_path, monkeypatch):
    found = video_bag(sample, tmp_path / "b.db3", "libx264", "h264")
    monkeypatch.setitem(sys.modules, "av", None)
    with pytest.raises(InputError, match="pip install av"):
        next(found.images())


def test_big_endian_and_twelve_bit_images():
    message = image_message(0, (GREY[..., 0].astype("u2") * 16).astype(">u2"), "mono16")
    message.is_bigendian = 1
    np.testing.assert_array_equal(decode_image(message), GREY)


@pytest.mark.parametrize(
    ("pixels", "suffix", "described"),
    [
        (RGB[..., ::-1], ".png", "rgb8; png compressed bgr8"),
        (RGB[..., ::-1], ".jpg", "jpeg"),
        (RGB, ".png", "rgb8; png compressed rgb8"),
        (mosaic("rggb"), ".png", "bayer_rggb8; png compressed "),
    ],
)
def test_compressed_images(pixels, suffix, described):
    assert np.abs(decode_image(compressed(pixels, suffix, described)) - RGB.astype(int)).mean() < 2


@given(
    st.sampled_from([*ENCODINGS, "h264"]),
    st.binary(max_size=200),
    st.tuples(*[st.integers(0, 8)] * 3),
)
def test_nonsense_decodes_or_is_refused(encoding, data, sizes):
    message = image_message(0, RGB, encoding)
    message.data, message.height, message.width = np.frombuffer(data, np.uint8), *sizes[:2]
    message.step = 3 * sizes[2]
    try:
        shape = decode_image(message).shape
    except InputError:
        return
    assert shape == (*sizes[:2], 3)


def test_damaged_and_huge_images_are_refused():
    message = compressed(RGB, ".png", "png")
    message.data = message.data[:60]
    with pytest.raises(InputError, match="cut short"):
        decode_image(message)
    message = image_message(0, RGB)
    message.width = message.height = 50_000
    with pytest.raises(InputError, match="80,000,000 pixels"):
        decode_image(message)


def test_depth_in_metres_or_millimetres():
    assert decode_depth(image_message(0, np.array([[2500, 0]], "u2"), "16UC1")).tolist() == [
        [2.5, 0]
    ]
    assert decode_depth(image_message(0, np.array([[2.5, np.nan]], "f4"), "32FC1")).tolist() == [
        [2.5, 0]
    ]


def view_of(pixels, info, topic="/image_raw", **settings):
    image = Robot(RecordingSettings(**settings)).image(image_message(0, pixels), info, topic)
    return ImageViewer(ViewCamera())(image).rgba.astype(int)


def assert_same_view(found, clean):
    both = (found[..., 3] > 0) & (clean[..., 3] > 0)
    assert both.mean() > 0.5
    assert np.abs(found - clean)[both].mean() < 2.5


def test_binning_and_roi(sample):
    info, pixels = sample.first("camera_info"), sample.image.pixels
    clean = view_of(pixels, info)
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 40, 10, 440, 180
    info.binning_x = info.binning_y = 2
    assert_same_view(
        view_of(cv2.resize(pixels[10:190, 40:480], (220, 90), interpolation=cv2.INTER_AREA), info),
        clean,
    )


@pytest.mark.parametrize(
    ("model", "d"),
    [
        ("plumb_bob", (-0.15, 0.02, 0.002, 0, 0)),
        ("rational_polynomial", (0.1, 0, 0, 0, 0, 0.3, 0, 0)),
        ("equidistant", (0.02, 0, 0, 0)),
    ],
)
def test_raw_and_rectified_images_of_a_distorting_lens(sample, model, d):
    ideal, pixels = sample.image.camera.lens, sample.image.pixels
    clean = view_of(pixels, sample.first("camera_info"))
    lens = Lens(ideal.width, ideal.height, ideal.fx, ideal.fy, ideal.cx, ideal.cy, model, d)
    info = info_message(0, Image(pixels, Camera(lens)))
    grid, k = (
        np.indices(pixels.shape[:2])[::-1].reshape(2, -1).T[None].astype("f4"),
        info.k.reshape(3, 3),
    )
    undistort = cv2.fisheye.undistortPoints if model == "equidistant" else cv2.undistortPoints
    source = undistort(grid, k, np.array(d, float), P=k).reshape(*pixels.shape[:2], 2)
    raw = cv2.remap(pixels, source, None, cv2.INTER_CUBIC)
    assert_same_view(view_of(raw, info), clean)
    np.testing.assert_array_equal(view_of(pixels, info, "/camera/image_rect_color"), clean)
    np.testing.assert_array_equal(view_of(pixels, info, rectification="rectified"), clean)


@pytest.mark.parametrize("topic", ["/image_rect", "/image_raw"])
@pytest.mark.parametrize("frame", ["left", "right", "second"])
def test_a_stereo_baseline_counts_once(sample, frame, topic):
    info, left = sample.first("camera_info"), sample.image.camera.base_from_camera
    info.p[3], right = -0.5 * info.p[0], left @ rigid(translation=(0.5, 0, 0))
    robot, mounts = Robot(RecordingSettings()), {"left": left, "right": right, "second": right}
    robot.add_transforms(transform_message(0, "base_link", mounts), static=True)
    image = robot.image(image_message(0, sample.image.pixels, frame=frame), info, topic)
    np.testing.assert_allclose(image.camera.base_from_camera, right, atol=1e-9)


def test_rectified_images_with_the_raw_lens_of_kittis_converters(sample, caplog):
    info, pixels = sample.first("camera_info"), sample.image.pixels
    clean = view_of(pixels, info)
    info.k = info.k * [1.33, 1, 1.14, 1, 1.33, 1.3, 1, 1, 1]
    info.d = np.array([-0.37, 0.2, 0, 0, -0.07])
    np.testing.assert_array_equal(view_of(pixels, info, "/kitti/left/image_raw"), clean)
    assert "--rectification raw" in caplog.text


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12)}, "fx = 0"),
        ({"width": 192, "height": 512}, "512x192 but its calibration is for 192x512"),
        ({"distortion_model": "double_sphere"}, "unknown distortion model 'double_sphere'"),
    ],
)
def test_unusable_camera_info(sample, change, words):
    info = sample.first("camera_info")
    vars(info).update(change)
    with pytest.raises(InputError, match=words):
        view_of(sample.image.pixels, info)
