"""How tools/bundle.py takes the toolchain's paths out of a binary."""

import pytest

from bundle import relocate


@pytest.mark.parametrize(
    ("toolchain", "nowhere"),
    [(b"/env", b"/non"), (b"/opt/conda", b"/nonexiste"), (b"/home/ana/build", b"/nonexistent///")],
)
def test_nothing_moves_whatever_the_length_of_the_path(toolchain, nowhere):
    layout = b"\x7fELF%s/lib/sasl2\0%s\0%s\0code"
    other = toolchain + b"iron"
    assert relocate(layout % (toolchain, toolchain, other), toolchain) == layout % (nowhere, nowhere, other)


def test_the_machines_path_takes_the_room_that_conda_left():
    assert relocate(b"/env/ssl/cert.pem".ljust(30, b"\0"), b"/env") == b"/etc/ssl/cert.pem".ljust(30, b"\0")
    with pytest.raises(ValueError, match="no room"):
        relocate(b"/env/ssl/cacert.pem\0code that follows the path", b"/env")
