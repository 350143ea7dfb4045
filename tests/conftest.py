from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.archives", "tests.support.services"]

SERVICE_FIXTURES = ("kafka", "postgres")
LONG_TIMEOUT_SECONDS = 900

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def uses_service(item):
    """A parameter that names a service fixture counts, since request.getfixturevalue resolves it later."""
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = [*item.fixturenames, *(value for value in parameters if isinstance(value, str))]
    return any(name in SERVICE_FIXTURES for name in names)


@pytest.hookimpl(tryfirst=True)  # before -m deselects
def pytest_collection_modifyitems(items):
    for item in items:
        if uses_service(item):
            item.add_marker(pytest.mark.service)
        if item.get_closest_marker("service") or item.get_closest_marker("slow"):
            item.add_marker(pytest.mark.timeout(LONG_TIMEOUT_SECONDS))


@pytest.fixture(scope="session")
def shared():
    """The directory of third-party data and input cases, which the repository cannot redistribute."""
    directory = Path(__file__).resolve().parents[2] / "shared"
    if not directory.is_dir():
        pytest.skip("needs third-party data in ../shared; docs/data.md lists its sources")
    return directory
