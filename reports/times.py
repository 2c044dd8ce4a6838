"""Times as the dashboard and the night's summary show them."""

from __future__ import annotations

from datetime import UTC, datetime


def day(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%d %b %Y}".lstrip("0")


def moment(time: float) -> str:
    return f"{day(time)}, {datetime.fromtimestamp(time, UTC):%H:%M} UTC"
