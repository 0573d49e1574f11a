"""What is kept in Redis, with no worker."""

import json

import pytest

from coldcast.domain.errors import ColdcastError
from coldcast.planning.settings import Buying
from coldcast.transport import checkpoints, kafka
from coldcast.transport.checkpoints import Header
from coldcast.transport.redis import key


def test_a_part_too_large_for_one_value_is_kept_shrunk_and_dropped_whole(live, monkeypatch):
    monkeypatch.setattr(checkpoints, "_PIECE_BYTES", 100)
    header, writer = Header(site=live.site, buying=Buying(), log=""), live.store.checkpoints(0)
    writer.claim()

    def saved(**parts):
        assert writer.save(header, {name: count and bytes(range(count)) for name, count in parts.items()})
        return {name: list(part) for name, part in live.store.checkpoints(0).load().saved.items()}

    assert saved(a=250, b=200) == {"a": [*range(250)], "b": [*range(200)]}
    assert saved(a=None, b=20) == {"a": [*range(250)], "b": [*range(20)]}
    assert saved(b=None) == {"b": [*range(20)]}


@pytest.mark.parametrize(("name", "field"), [("shard:0", "header"), ("marks", "any"), ("models", "lineup")])
def test_state_of_a_newer_format_is_refused(live, name, field):
    live.store.redis.hset(key(live.servers, name), field, json.dumps({"format": 99}))
    reads = {
        "header": live.store.checkpoints(0).load,
        "any": live.store.progress.read,
        "lineup": live.store.registry.manifest,
    }
    with pytest.raises(ColdcastError, match="in format 99; upgrade"):
        reads[field]()


@pytest.mark.parametrize("command", ["status", "models"])
def test_commands_that_only_look_create_no_topic(live, command):
    assert "start `coldcast worker` first" in live.run(command, "--prefix", "unused.", succeeds=False)
    with kafka.admin(live.servers) as admin:
        assert not [topic for topic in admin.list_topics() if topic.startswith("unused.")]
