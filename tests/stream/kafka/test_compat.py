"""Each test fails if kafka-python or Faust removes or changes a private API that compat.py uses."""

import asyncio
import threading
from contextlib import closing

import faust
import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer
from kafka.errors import KafkaTimeoutError

from deploy.services.system import find_free_ports
from tocsin.stream.kafka import compat


@pytest.fixture
def unreachable_options():
    return {"bootstrap_servers": f"127.0.0.1:{find_free_ports(1)[0]}", "bootstrap_timeout_ms": 300}


@pytest.mark.parametrize("client_class", [KafkaAdminClient, KafkaConsumer, KafkaProducer])
def test_a_client_that_cannot_connect_leaks_no_thread(unreachable_options, client_class):
    """During an outage, a worker creates a client every few seconds."""
    initial_threads = set(threading.enumerate())
    with pytest.raises(KafkaTimeoutError):
        compat.construct_client(client_class, **unreachable_options)
    assert set(threading.enumerate()) <= initial_threads


def test_the_cause_of_a_bootstrap_failure_is_captured(unreachable_options):
    with compat.capture_bootstrap_failures() as cause_counts, pytest.raises(KafkaTimeoutError):
        compat.construct_client(KafkaAdminClient, **unreachable_options | {"bootstrap_timeout_ms": 1000})
    assert any("refused" in cause.lower() for cause in cause_counts), cause_counts


def test_request_rejoin_marks_the_coordinator(kafka, prefix):
    with closing(KafkaConsumer(bootstrap_servers=kafka, group_id=prefix)) as consumer:
        consumer._coordinator.rejoin_needed = False
        compat.request_rejoin(consumer)
        assert consumer._coordinator.rejoin_needed


def test_a_faust_app_has_no_producer_service_and_reads_committed(monkeypatch, unreachable_options):
    """Assigning a removed attribute would not raise, so this checks the effect of each assignment."""
    monkeypatch.setattr("aiokafka.AIOKafkaConsumer", lambda **options: options)

    async def check_app():
        broker = f"kafka://{unreachable_options['bootstrap_servers']}"
        app = faust.App("test", broker=broker, loop=asyncio.get_running_loop())

        def get_isolation_level():
            return app.consumer._thread._create_worker_consumer(app.transport)["isolation_level"]

        assert list(app.boot_strategy.kafka_producer())
        compat.disable_producer(app)
        assert not list(app.boot_strategy.kafka_producer())

        assert get_isolation_level() == "read_uncommitted"
        compat.enable_read_committed(app)
        assert get_isolation_level() == "read_committed"

    asyncio.run(check_app())
