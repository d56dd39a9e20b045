import pytest

from tests.standins.trackers import Trackers


@pytest.fixture
async def trackers():
    async with Trackers().running() as running:
        yield running
