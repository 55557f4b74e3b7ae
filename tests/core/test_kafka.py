"""What managed Kafka services need, on a real broker."""

import asyncio
import json

import pytest
from faust.transport.consumer import Consumer
from kafka.admin import ConfigResource
from lastgood.core.background import background
from lastgood.core.bus.kafka.bus import KafkaBus
from lastgood.core.bus.kafka.config import KafkaConfig
from lastgood.core.errors import BadInput, Unavailable
from lastgood.runtime.settings import Settings

from ..support.certificates import certificate
from ..support.kafka import admin_of, be_patient, local_broker, read_all
from ..support.waiting import until


async def round_trip(config):
    received = []

    async def handle(record):
        received.append(record)

    async with KafkaBus(config) as bus, background(bus.consume("exchanges", handle)):
        await bus.send("exchanges", [b"one"])
        return await until(lambda: received)


async def test_topics_get_their_partitions_and_a_short_retention(kafka):
    await round_trip(kafka)

    name = kafka.name("exchanges")
    with admin_of(kafka) as admin:
        [topic] = admin.describe_topics([name])
        settings = admin.describe_configs([ConfigResource("TOPIC", name)])["topic"][name]
    assert len(topic["partitions"]) == 2
    assert (settings["retention.ms"]["value"], settings["segment.ms"]["value"]) == (
        "600000",
        "60000",
    )


async def test_topics_that_someone_else_creates_are_waited_for(kafka):
    config = kafka.model_copy(update={"create_topics": False})
    async with KafkaBus(config) as bus:
        with pytest.raises(Unavailable, match="exchanges does not exist"):
            await bus.send("exchanges", [b"one"])

    with admin_of(kafka) as admin:
        admin.create_topics([kafka.name("exchanges")], wait_for_metadata=True)

    assert await round_trip(config) == [b"one"]


@pytest.mark.parametrize("size", [20_000, 2 << 20], ids=["for the topic", "for the client"])
async def test_a_record_that_is_too_large_is_dropped_and_the_rest_go_on(kafka, caplog, size):
    layout = {"num_partitions": 1, "replication_factor": 1}
    with admin_of(kafka) as admin:
        small = layout | {"configs": {"max.message.bytes": "10000"}}
        admin.create_topics({kafka.name("exchanges"): small}, wait_for_metadata=True)

    async with KafkaBus(kafka) as bus:
        await bus.send("exchanges", [b"before", bytes(size), b"after"])

    assert read_all(kafka, "exchanges") == [b"before", b"after"]
    assert f"dropped a record of {size} bytes" in caplog.text


async def test_a_record_whose_handler_never_returned_is_delivered_again(kafka):
    seen = []

    async def stall_on_the_second(record):
        seen.append(record)
        if len(seen) == 2:
            await asyncio.Future()

    async with KafkaBus(kafka) as bus:
        await bus.send("decisions", [b"1", b"2", b"3"])
        async with background(bus.consume("decisions", stall_on_the_second)):
            await until(lambda: len(seen) == 2)
        async with background(bus.consume("decisions", stall_on_the_second)):
            await until(lambda: b"3" in seen)

    assert seen[-2:] == [b"2", b"3"]
    assert seen.count(b"2") == 2


async def test_no_commit_passes_an_unfinished_record_though_later_ones_are_done(kafka):
    config, seen = kafka.model_copy(update={"partitions": 1}), []

    async def stall_on_the_second(record):
        seen.append(record)
        if len(seen) == 2:
            await asyncio.Future()

    async with KafkaBus(config) as bus:
        await bus.send("exchanges", [b"1", b"2", b"3", b"4"])
        async with background(bus.consume("exchanges", stall_on_the_second)):
            await until(lambda: len(seen) == 4)
        async with background(bus.consume("exchanges", stall_on_the_second)):
            await until(lambda: seen.count(b"4") == 2)

    assert seen[-3:] == [b"2", b"3", b"4"]


@pytest.mark.parametrize("transport", ["kafka"])
async def test_decisions_go_out_on_their_own_topic_in_order(system):
    await system.service()
    await system.roll_out("v2")
    await system.kill()

    async def published():
        records = await asyncio.to_thread(read_all, system.kafka, "decisions")
        actions = [json.loads(record)["action"] for record in records]
        return "verify" in actions and actions

    assert await until(published) == await system.actions()


@pytest.mark.slow
async def test_tls_client_certificates_and_sasl(tmp_path, monkeypatch):
    cert, key = certificate(tmp_path)
    (tmp_path / "both.pem").write_text(key.read_text() + cert.read_text())
    modules, jaas = "org.apache.kafka.common.security", "listener.name.sasl_ssl.{}.sasl.jaas.config"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": tmp_path / "both.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": cert,
        "listener.name.ssl.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        jaas.format("plain"): f'{modules}.plain.PlainLoginModule required user_app="pw";',
        jaas.format("scram-sha-512"): f"{modules}.scram.ScramLoginModule required;",
    }
    with local_broker(
        tmp_path / "kafka",
        listeners=["SSL", "SASL_SSL"],
        properties=properties,
        format_options=["--add-scram", "SCRAM-SHA-512=[name=app,password=pw]"],
    ) as broker:

        def config(listener, prefix, **options):
            address = f"127.0.0.1:{broker.ports[listener]}"
            return KafkaConfig(brokers=address, prefix=prefix, partitions=1, **options)

        login = {"ca_file": cert, "username": "app", "password": "pw"}
        for good in (
            config("SSL", "a.", ca_file=cert, cert_file=cert, key_file=key),
            config("SASL_SSL", "b.", **login),
            config("SASL_SSL", "c.", sasl_mechanism="scram-sha-512", **login),
        ):
            with monkeypatch.context() as meanwhile:
                be_patient(meanwhile)
                assert await round_trip(good) == [b"one"]
        for bad in (login | {"password": "wrong"}, login | {"ca_file": None, "tls": True}):
            async with KafkaBus(config("SASL_SSL", "d.", **bad)) as bus:
                with pytest.raises(Unavailable):
                    await bus.send("exchanges", [b"one"])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"BROKERS": "kafka://host"}, "LASTGOOD_KAFKA_BROKERS: .* host:port"),
        ({"TLS": "true"}, "LASTGOOD_KAFKA_BROKERS: Field required"),
        ({"BROKERS": "a:1", "CA_FILE": "nowhere.pem"}, "LASTGOOD_KAFKA_CA_FILE"),
        ({"BROKERS": "a:1", "USERNAME": "app", "PASSWORD": "pw"}, "in the clear"),
    ],
)
def test_bad_settings_name_their_variable(monkeypatch, variables, message):
    for name, value in variables.items():
        monkeypatch.setenv(f"LASTGOOD_KAFKA_{name}", value)

    with pytest.raises(BadInput, match=message):
        Settings.read()


async def test_records_dropped_in_a_rebalance_before_any_commit_are_read_again(kafka, monkeypatch):
    fetch, dropped = Consumer._wait_next_records, []

    async def as_in_a_rebalance(consumer, timeout):
        records, partitions = await fetch(consumer, timeout)
        if records and not dropped:
            dropped.append(records)
            await consumer.perform_seek()
            return {}, partitions
        return records, partitions

    monkeypatch.setattr(Consumer, "_wait_next_records", as_in_a_rebalance)

    assert await round_trip(kafka) == [b"one"]
    assert dropped
