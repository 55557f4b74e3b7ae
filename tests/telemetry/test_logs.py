import json
import subprocess
import sys

from ..support.processes import lastgood

PROGRAM = """
import asyncio, logging, os
from lastgood.runtime import logs

async def fail():
    raise ValueError(os.environ["TEXT"])

async def forget_a_task():
    asyncio.create_task(fail())
    await asyncio.sleep(0)

logs.configure("shadow")
logging.getLogger("lastgood.test").info('two\\n"lines"')
asyncio.run(forget_a_task())
asyncio.run(fail())
"""


def log_of(**env):
    command = [sys.executable, "-c", PROGRAM]
    return subprocess.run(
        command, env=env | {"TEXT": "private"}, capture_output=True, text=True
    ).stderr


def test_off_a_terminal_each_line_is_json_and_none_has_an_exceptions_message():
    log = log_of()

    note, forgotten, crash = map(json.loads, log.splitlines())
    assert (note["level"], note["component"], note["message"]) == ("info", "shadow", 'two\n"lines"')
    assert forgotten["exception"].endswith("ValueError")
    assert (crash["level"], "in fail" in crash["exception"]) == ("critical", True)
    assert "private" not in log


def test_text_can_be_chosen_and_is_as_discreet():
    log = log_of(LASTGOOD_LOG_FORMAT="Text")

    assert " shadow crashed\n" in log
    assert "private" not in log


async def test_an_unknown_format_is_refused():
    result = await lastgood("serve", "shadow", env={"LASTGOOD_LOG_FORMAT": "xml"})

    assert (result.code, "use json or text" in result.err) == (2, True)
