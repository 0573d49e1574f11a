import pytest

from coldcast.domain.events import Kind
from coldcast.reading.files import read_inputs
from coldcast.reading.options import Reading
from tests.reading.feeds import NOW, SITE


@pytest.fixture
def read(tmp_path):
    """Reads texts or bytes as files of one kind. Further keywords are the settings."""

    def read(*contents, kind=Kind.ORDERS, site=SITE, **settings):
        paths = [tmp_path / f"{number}.csv" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_inputs({kind: paths}, site, Reading(**settings), now=NOW)

    return read
