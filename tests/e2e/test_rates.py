"""A minion that asks too much too fast is refused, and nobody else is."""

import struct
import time

import msgpack
import pytest

from fleet import RawMinion

BATCH = 2000


@pytest.mark.parametrize(
    ("head", "burst", "refusal"),
    [
        ({"op": "event", "tag": "noise"}, 20_000, "at most 500 events a second"),
        ({"op": "beacon", "tag": "noise", "data": {}}, 20_000, "at most 500 events a second"),
        # A sanitized master cannot serve that many.
        pytest.param({"op": "environments"}, 100_000, "at most 10000 requests a second", marks=pytest.mark.unsanitized),
    ],
)
def test_a_flood_is_refused(fleet, head, burst, refusal):
    fleet.start()
    loud, quiet = RawMinion(fleet, "loud"), RawMinion(fleet, "quiet")
    packed = msgpack.packb(head | {"ref": 1})
    served, errors, deadline = 0, [], time.monotonic() + 60
    while not errors:
        assert time.monotonic() < deadline
        loud.socket.sendall((struct.pack(">II", len(packed), 0) + packed) * BATCH)
        errors = [error for _ in range(BATCH) if (error := loud.receive()[0].get("error"))]
        served += BATCH - len(errors)
    assert served >= burst
    assert refusal in errors[0]
    assert fleet.master.log().count(refusal) == 1

    quiet.send(head)
    assert "error" not in quiet.receive()[0]
    time.sleep(0.05)
    loud.send(head)
    assert "error" not in loud.receive()[0]
