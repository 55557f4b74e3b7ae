"""nginx, as a release that costs almost nothing and as the fastest proxy to compare with."""

import os
import shutil
from pathlib import Path

from lastgood.runtime.child import Child

from . import traffic
from .figures import Invalid


def release(folder: Path, port: int) -> Child:
    cases = "".join(f"~{n:02}$ {traffic.verdict_of(f'{n:02}')};" for n in range(0, 100, 10))
    return start(
        folder,
        port,
        f"map $arg_case $verdict {{ default allow; {cases} }}",
        f"default_type application/json; return 200 '{traffic.answer('$verdict')}';",
    )


def proxy(folder: Path, port: int, upstream_port: int) -> Child:
    return start(
        folder,
        port,
        f"upstream release {{ server 127.0.0.1:{upstream_port}; keepalive 128;"
        " keepalive_requests 100000000; }",
        'proxy_pass http://release; proxy_http_version 1.1; proxy_set_header Connection "";',
    )


def start(folder: Path, port: int, preamble: str, location: str) -> Child:
    if not (program := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        raise Invalid("nginx is not installed")
    (home := folder / f"nginx-{port}").mkdir()
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    (home / "nginx.conf").write_text(
        f"""daemon off; master_process off; pid nginx.pid; error_log stderr;
        events {{ worker_connections 4096; }}
        http {{
            {"".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            access_log off; keepalive_requests 100000000; client_body_buffer_size 256k;
            {preamble}
            server {{ listen 127.0.0.1:{port} backlog=4096; location / {{ {location} }} }}
        }}"""
    )
    return Child("nginx", [program, "-p", str(home), "-c", "nginx.conf"], log=home / "log")
