"""Video streams that a driver sends as one CompressedImage for each packet."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cmpr_ros.errors import InputError
from cmpr_ros.recordings.messages import Message

CODECS = {
    "h264": "h264",
    "avc": "h264",
    "h265": "hevc",
    "hevc": "hevc",
    "av1": "av1",
    "vp9": "vp9",
    "vp8": "vp8",
}
LONGEST_DELAY = 32
"""Packets that a decoder may hold back."""


@dataclass(frozen=True)
class VideoFrame:
    """Stands in for an image message. `picture` is PyAV's frame, not yet converted to RGB."""

    header: Message
    picture: Any


class VideoDecoder:
    """Give it all of a topic's messages in order, since a packet builds on those before it."""

    def __init__(self) -> None:
        self._codec: Any = None
        self._headers: dict[int, Message] = {}
        self._count = 0

    def images(self, message: Message) -> list[Message]:
        """A still image as it is, or the frames that a packet completes.

        There are none before the stream's first key frame.
        """
        found = re.search("|".join(CODECS), getattr(message, "format", "").lower().replace(".", ""))
        if not found:
            return [message]
        try:
            import av
        except ImportError as error:
            raise InputError(f"{message.format} video needs PyAV: pip install av") from error
        self._codec = self._codec or av.CodecContext.create(CODECS[found[0]], "r")
        if not len(message.data):  # An empty packet would end the stream.
            return []
        packet = av.Packet(bytes(message.data))
        packet.pts = self._count = self._count + 1
        self._headers[self._count] = message.header
        self._headers.pop(self._count - LONGEST_DELAY, None)
        with suppress(av.FFmpegError):
            return self._frames(packet)
        return []

    def finish(self) -> list[Message]:
        """The frames that were held back."""
        return self._frames(None) if self._codec else []

    def _frames(self, packet: Any) -> list[Message]:
        return [
            VideoFrame(self._headers[frame.pts], frame)
            for frame in self._codec.decode(packet)
            if frame.pts in self._headers
        ]
