import pytest

from tocsin.ingest.files import ReadOptions, read_records


@pytest.fixture
def load_records(tmp_path):
    def load_records(content, name="posts", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_records([path], ReadOptions(**options)))

    return load_records
