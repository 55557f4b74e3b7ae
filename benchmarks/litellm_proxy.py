"""The LiteLLM proxy as a peer: in its own environment, on loopback, with telemetry off."""

import json
import os
import subprocess
import sys
from pathlib import Path

import platformdirs
from lastgood.runtime.child import Child

from .figures import Invalid

VERSION = "1.108.0"
KEY = "sk-a-key-for-benchmarks"


def install() -> Path:
    """Its executable, installed once into the user's cache."""
    home = platformdirs.user_cache_path("lastgood") / f"litellm-{VERSION}"
    if not (home / "complete").exists():
        print(f"Installing LiteLLM {VERSION} into {home}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", "--clear", home], check=True)
        pip = [str(home / "bin" / "pip"), "install", "--quiet", "--disable-pip-version-check"]
        if subprocess.run([*pip, "--no-compile", f"litellm[proxy]=={VERSION}"]).returncode:
            raise Invalid(f"pip could not install LiteLLM {VERSION}")
        (home / "complete").touch()
    return home / "bin" / "litellm"


def start(folder: Path, port: int, upstream: str) -> Child:
    """One worker, one model, no database and no callbacks: its cheapest set-up."""
    model = {"model": "openai/guard", "api_base": f"{upstream}/v1", "api_key": "unused"}
    config = {
        "model_list": [{"model_name": "guard", "litellm_params": model}],
        "litellm_settings": {"telemetry": False},
        "general_settings": {"master_key": KEY},
    }
    file = folder / "litellm.yaml"
    file.write_text(json.dumps(config))
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "LITELLM_MODE": "PRODUCTION",
        "LITELLM_LOG": "ERROR",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
        "LITELLM_LOCAL_BLOG_POSTS": "True",
        "LITELLM_TELEMETRY": "False",
    }
    command = [str(install()), f"--config={file}", "--host=127.0.0.1", f"--port={port}"]
    return Child("litellm", command, env=env, log=folder / "litellm.log")
