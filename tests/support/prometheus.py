"""A real Prometheus and a real Alertmanager, on loopback and free ports."""

import json
import re
from contextlib import asynccontextmanager, suppress

import aiohttp
from lastgood.runtime.child import Child, stop

from .processes import program
from .waiting import until

_LISTENING = re.compile(r'msg="Listening on" address=(127\.0\.0\.1:\d+)')


def prometheus(folder, *, targets=(), rules=None, alertmanager_url=None, interval="200ms"):
    """Yields its URL. It scrapes /metrics at each target's URL, and `rules` is a rule file's text.

    A new target is first scraped after about 5 s, and a new Alertmanager is found as slowly.
    """
    folder = folder / "prometheus"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "rules.yaml").write_text(rules or "groups: []")
    config = {
        "global": {"scrape_interval": interval, "evaluation_interval": interval},
        "rule_files": ["rules.yaml"],
        "scrape_configs": [{"job_name": "test"} | _at(*targets)],
        "alerting": {"alertmanagers": [_at(alertmanager_url)] if alertmanager_url else []},
    }
    return _server(
        folder,
        program("prometheus"),
        json.dumps(config),
        f"--storage.tsdb.path={folder / 'data'}",
        "--rules.alert.resend-delay=200ms",
    )


def alertmanager(folder, config="{route: {receiver: nobody}, receivers: [{name: nobody}]}"):
    """Yields its URL. `config` is the text of its configuration file."""
    folder = folder / "alertmanager"
    folder.mkdir(parents=True, exist_ok=True)
    return _server(
        folder,
        program("prometheus-alertmanager"),
        config,
        f"--storage.path={folder / 'data'}",
        "--cluster.listen-address=",
    )


def _at(*urls):
    return {"static_configs": [{"targets": [url.removeprefix("http://") for url in urls]}]}


@asynccontextmanager
async def _server(folder, path, config, *options):
    file, log = folder / "config.yaml", folder / "log"
    file.write_text(config)
    log.write_text("")
    command = [path, f"--config.file={file}", "--web.listen-address=127.0.0.1:0", *options]
    child = Child(folder.name, command, log=log)

    async def ready():
        assert child.alive, log.read_text()
        if address := _LISTENING.search(log.read_text()):
            url = f"http://{address[1]}"
            with suppress(aiohttp.ClientError):
                async with aiohttp.request("GET", f"{url}/-/ready") as response:
                    return response.ok and url
        return None

    try:
        yield await until(ready)
    finally:
        stop([child], patience=1)
