"""A Prometheus 3 that is fed by remote write, since promtool cannot fill in native histograms."""

import contextlib
import struct

import numpy as np
import requests

from tests.support.services.servers import prometheus, prometheus3


@contextlib.contextmanager
def receiving_prometheus(folder):
    flags = ["--web.enable-remote-write-receiver", "--enable-feature=native-histograms"]
    config = "storage: {tsdb: {out_of_order_time_window: 30d}}"
    with prometheus(folder, config, flags=flags, binary=prometheus3()) as url:
        yield url


def _varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _signed(number):
    return int(2 * number if number >= 0 else -2 * number - 1)


def _message(*fields):
    """Protobuf, from the numbers and values of its fields."""

    def field(number, value):
        if isinstance(value, bytes):
            return _varint(number << 3 | 2) + _varint(len(value)) + value
        if isinstance(value, float):
            return _varint(number << 3 | 1) + struct.pack("<d", value)
        return _varint(number << 3) + _varint(int(value))

    return b"".join(field(*one) for one in fields)


def native_sample(time, values, schema=3):
    """The histogram of all these values."""
    fields = [(1, values.size), (3, float(values.sum())), (4, _signed(schema)), (5, 1e-9), (6, (values == 0).sum())]
    for number, sizes in ((8, -values[values < 0]), (11, values[values > 0])):
        if sizes.size:
            indexes = np.ceil(np.log2(sizes) * 2.0**schema).astype(int)
            deltas = np.diff(np.bincount(indexes - indexes.min()), prepend=0)
            fields.append((number, _message((1, _signed(indexes.min())), (2, deltas.size))))
            fields.append((number + 1, b"".join(_varint(_signed(delta)) for delta in deltas)))
    return _message((4, _message(*fields, (15, time * 1000))))


def counter_sample(time, total):
    return _message((2, _message((1, float(total)), (2, time * 1000))))


def send(url, name, samples, labels=None):
    labels = sorted(({"__name__": name, "job": "app", "instance": name} | (labels or {})).items())
    head = _message(*((1, _message((1, key.encode()), (2, str(value).encode()))) for key, value in labels))
    request = _message((1, head + b"".join(samples)))
    # Snappy, as one literal.
    body = _varint(len(request)) + b"\xfc" + struct.pack("<I", len(request) - 1) + request
    headers = {"Content-Type": "application/x-protobuf", "Content-Encoding": "snappy"}
    response = requests.post(f"{url}/api/v1/write", body, headers=headers, timeout=60)
    assert response.ok, response.text
