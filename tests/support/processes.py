"""The installed `lastgood` command, run as a user runs it."""

import asyncio
import os
import shutil
import signal
import socket
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from .waiting import until

LASTGOOD = str(Path(sys.executable).with_name("lastgood"))


@dataclass
class Result:
    code: int
    out: str
    err: str


async def _spawn(arguments, cwd, env):
    return await asyncio.create_subprocess_exec(
        LASTGOOD,
        *map(str, arguments),
        cwd=cwd,
        env=os.environ | (env or {}),
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )


async def lastgood(*arguments, cwd=None, env=None):
    process = await _spawn(arguments, cwd, env)
    try:
        out, err = await process.communicate()
    finally:
        if process.returncode is None:
            process.terminate()
            await process.communicate()
    return Result(process.returncode, out.decode(), err.decode())


class Foreground:
    def __init__(self, process):
        self.process, self.lines = process, []

    async def read_until(self, text):
        while not self.lines or text not in self.lines[-1]:
            line = await self.process.stdout.readline()
            assert line, (await self.process.communicate())[1].decode()
            self.lines.append(line.decode().rstrip())

    def url(self, name):
        return next(line.split()[1] for line in self.lines if line.startswith(f"{name}  "))

    @property
    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    async def end(self, number=signal.SIGINT):
        """Signal it, and wait until neither it nor any child is left. Returns its stderr."""
        children = self.children
        self.process.send_signal(number)
        _, err = await self.process.communicate()
        await until(lambda: not any(map(_is_alive, children)))
        return err.decode()


def strike(child, blow):
    """Signal a child, and wait until a freeze or a kill has taken hold.

    Sending only queues the signal, and a server's other threads can answer a request meanwhile.
    """
    child.process.send_signal(blow)
    if blow == signal.SIGSTOP:
        os.waitpid(child.process.pid, os.WUNTRACED)
    elif blow == signal.SIGKILL:
        child.process.wait()


def _is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@asynccontextmanager
async def foreground(*arguments, cwd=None, env=None):
    running = Foreground(await _spawn(arguments, cwd, env))
    try:
        yield running
    finally:
        if running.process.returncode is None:
            await running.end()


@asynccontextmanager
async def up(folder, *arguments, env=None):
    ports = "--gateway-port=0", "--console-port=0"
    async with foreground("up", *arguments, *ports, cwd=folder, env=env) as running:
        await running.read_until("ready")
        yield running


def program(name):
    """The path of an outside program, or else the test is skipped."""
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip(
        f"{name} is not installed"
    )


async def listening(port):
    def accepts():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    await until(accepts)
