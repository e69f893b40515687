"""Saying which channel each mono track of an MXF file holds: in its name, and in the labels of SMPTE ST 377-4."""

import uuid
from typing import NamedTuple

from av import AudioLayout

from hdrtv.media.syntax import mxf_header
from hdrtv.media.syntax.mxf_header import Header, batch, text

ROOM_CHARACTERS = 600  # The header space that is reserved for one track's labels.
_MAX_TITLE = 200
_CHANNEL_LABEL = 0x6B
_SOUNDFIELD_LABEL = 0x6C
_SUB_DESCRIPTORS = bytes.fromhex("060e2b34010101090601010406100000")
_CHANNEL_ID = bytes.fromhex("060e2b340101010e0103040a00000000")
_DICTIONARY_ID, _SYMBOL, _NAME, _LINK_ID, _SOUNDFIELD_LINK_ID = (
    bytes.fromhex(f"060e2b340101010e01030701{number:02x}000000") for number in (1, 2, 3, 5, 6)
)
_TRACK_NAME_LABEL = bytes.fromhex("060e2b34010101020107010201000000")


class _Label(NamedTuple):
    """An entry of the registers in SMPTE ST 428-12 and ST 2067-8."""

    symbol: str
    name: str
    code: str  # The end of its universal label.

    def properties(self, link: bytes) -> dict[bytes, bytes]:
        label = bytes.fromhex(f"060e2b340401010d0302{self.code}").ljust(16, b"\0")
        return {_DICTIONARY_ID: label, _LINK_ID: link, _SYMBOL: text(self.symbol), _NAME: text(self.name)}


# The keys are FFmpeg's channel names. A layout with one pair of surrounds may call it either the side or the back.
_CHANNELS = {
    "FL": _Label("chL", "Left", "0101"),
    "FR": _Label("chR", "Right", "0102"),
    "FC": _Label("chC", "Center", "0103"),
    "LFE": _Label("chLFE", "LFE", "0104"),
    **dict.fromkeys(("SL", "BL"), _Label("chLs", "Left Surround", "0105")),
    **dict.fromkeys(("SR", "BR"), _Label("chRs", "Right Surround", "0106")),
    "FLC": _Label("chLc", "Left Center", "010b"),
    "FRC": _Label("chRc", "Right Center", "010c"),
    "BC": _Label("chCs", "Center Surround", "010d"),
    "DL": _Label("chLt", "Left Total", "012003"),
    "DR": _Label("chRt", "Right Total", "012004"),
}
_WITH_TWO_PAIRS = {
    "SL": _Label("chLss", "Left Side Surround", "0107"),
    "SR": _Label("chRss", "Right Side Surround", "0108"),
    "BL": _Label("chLrs", "Left Rear Surround", "0109"),
    "BR": _Label("chRrs", "Right Rear Surround", "010a"),
}
_SOUNDFIELDS = {
    frozenset(f"ch{name}" for name in names.split()): label
    for names, label in (
        ("L R", _Label("sgST", "Standard Stereo", "022001")),
        ("L R C LFE Ls Rs", _Label("sg51", "5.1", "0201")),
        ("L R C LFE Lss Rss Lrs Rrs", _Label("sg71", "7.1DS", "0202")),
    )
}


class Channel(NamedTuple):
    track_name: str
    label: _Label | None = None
    soundfield: _Label | None = None
    soundfield_link: bytes = b""  # The channels of one source track share it.


def channels_of(layout: AudioLayout, title: str) -> list[Channel]:
    """Describe the mono tracks that one source track becomes. A channel that the source does not name gets no label."""
    names = [channel.name for channel in layout.channels]
    known = _CHANNELS | (_WITH_TWO_PAIRS if {"SL", "BL"} <= set(names) else {})
    is_named = layout.name != "mono" and not layout.name.endswith(" channels")
    labels = [known.get(name) if is_named else None for name in names]
    soundfield = _SOUNDFIELDS.get(frozenset(label.symbol if label else "" for label in labels))
    link = uuid.uuid4().bytes
    channels = []
    for number, (name, label) in enumerate(zip(names, labels, strict=True), 1):
        unnamed = f"channel {number} of {len(names)}" if len(names) > 1 else ""
        own = label.symbol.removeprefix("ch") if label else name if is_named else unnamed
        channels.append(Channel(": ".join(filter(None, [title[:_MAX_TITLE], own])), label, soundfield, link))
    return channels


def label_channels(header: Header, channels: list[Channel]) -> None:
    header.labels[mxf_header.TRACK_NAME] = _TRACK_NAME_LABEL
    for descriptor, channel in zip(header.all(*mxf_header.SOUND_DESCRIPTORS), channels, strict=True):
        for track in header.all(mxf_header.TRACK):
            if channel.track_name and track.items[mxf_header.TRACK_ID] == descriptor.items[mxf_header.LINKED_TRACK_ID]:
                track.items[mxf_header.TRACK_NAME] = text(channel.track_name)
        if channel.label:
            properties = channel.label.properties(uuid.uuid4().bytes) | {_CHANNEL_ID: (1).to_bytes(4)}
            added = []
            if channel.soundfield:
                properties[_SOUNDFIELD_LINK_ID] = channel.soundfield_link
                added.append(header.add(_SOUNDFIELD_LABEL, channel.soundfield.properties(channel.soundfield_link)))
            added.append(header.add(_CHANNEL_LABEL, properties))
            descriptor.items[header.tag(_SUB_DESCRIPTORS)] = batch(added)
