"""Fixtures for the Kafka and Postgres that `make services` starts. Tests must not restart them."""

import pytest

from deploy.services.scratch import create_scratch_database, create_scratch_prefix, read_addresses


@pytest.fixture(scope="session")
def service_addresses(request):
    # Collection cannot see request.getfixturevalue(), so such a test is excluded here.
    if "not service" in request.config.option.markexpr:
        pytest.skip("needs Kafka or Postgres")
    return read_addresses()


@pytest.fixture
def postgres(service_addresses):
    """The URL of an empty database that is dropped after the test."""
    with create_scratch_database(service_addresses[1]) as url:
        yield url


@pytest.fixture(scope="session")
def kafka(service_addresses):
    """The broker's host:port."""
    return service_addresses[0]


@pytest.fixture
def prefix(kafka):
    """A unique topic prefix and group name. Its topics are deleted after the test."""
    with create_scratch_prefix(kafka) as name:
        yield name
