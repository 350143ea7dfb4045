import pytest

from tests.stream.kafka.helpers import FaultHarness


@pytest.fixture
def create_harness():
    """A factory of harnesses for any broker and database. pytest shows the process logs if the test fails."""
    harnesses = []

    def create(servers, archive_url, prefix):
        harnesses.append(FaultHarness(servers, archive_url, prefix))
        return harnesses[-1]

    yield create
    for harness in harnesses:
        for process in harness.processes:
            print(process.read_log())
        harness.close()


@pytest.fixture
def harness(kafka, postgres, prefix, create_harness):
    return create_harness(kafka, postgres, prefix)
