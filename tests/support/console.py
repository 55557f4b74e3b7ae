"""Callers of a real console: a program with a token, and a person with a cookie."""

import re
from contextlib import asynccontextmanager

import aiohttp

from .system import TOKEN


async def request(system, method, path, token=TOKEN, headers=None, via="console", **options):
    """The response has been read."""
    headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
    url = system.urls[via] + path
    async with system.http.request(method, url, headers=headers, **options) as response:
        await response.read()
    return response


async def post(system, path, body):
    """The status and the JSON that the API answers."""
    response = await request(system, "POST", f"/api/v1/{path}", json=body)
    return response.status, await response.json()


class Visitor:
    def __init__(self, http):
        self.http, self.csrf = http, ""

    async def send(self, method, path, headers=None, **fields):
        data = {"csrf": self.csrf} | fields if method == "POST" else None
        async with self.http.request(
            method, path, data=data, headers=headers, allow_redirects=False
        ) as response:
            await response.read()
        return response

    async def read(self, path):
        response = await self.send("GET", path)
        assert response.status == 200
        return await response.text()

    async def sign_in(self, token, **fields):
        response = await self.send("POST", "/sign-in", token=token, **fields)
        found = re.search(r'name="csrf" value="(\w+)"', await (await self.send("GET", "/")).text())
        self.csrf = found[1] if found else ""
        return response


@asynccontextmanager
async def visiting(console, token=TOKEN):
    """The pages, with no browser."""
    async with aiohttp.ClientSession(console, cookie_jar=aiohttp.CookieJar(unsafe=True)) as http:
        visitor = Visitor(http)
        if token:
            await visitor.sign_in(token)
        yield visitor
