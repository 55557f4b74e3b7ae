"""kill. It reads its own arguments: loading the other commands would triple its time."""

import argparse
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

from ..core.errors import BadInput, Unavailable
from .connect import actor_name, console
from .output import print_json, tell


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}. See --help.")


def run_command(arguments: Sequence[str]) -> None:
    order = parse(arguments)
    report = (_in_redis if order.direct else _through_console)(order)
    show_proof(report, order.json)
    if not report["confirmed"]:
        sys.exit(Unavailable.exit_code)


def parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        "lastgood kill",
        description="Kill a release and restore the last good one. Exits 3 unless confirmed.",
        allow_abbrev=False,
    )
    add, flag = parser.add_argument, "store_true"
    add("service", metavar="SERVICE")
    add(
        "release",
        metavar="RELEASE",
        nargs="?",
        help="by default the latest rollout's, even once promoted",
    )
    add("--reason", required=True, help="why, for the audit trail")
    add("--force", action=flag, help="restore the previous release even if it cannot be reached")
    add("--direct", action=flag, help="go straight to Redis, for when the console is down")
    add("--actor", help="who to name in the audit trail; by default, you")
    add("--json", action=flag, help="print JSON")
    order = parser.parse_intermixed_args(arguments[1:])
    if not order.reason.strip():
        raise BadInput("give a --reason, for the audit trail")
    return order


def _through_console(order: argparse.Namespace) -> Any:
    body = {"release": order.release, "reason": order.reason, "force": order.force}
    try:
        return console(order.actor).post("services", order.service, "kill", **body)
    except Unavailable as error:
        raise Unavailable(f"{error}\nWith --direct, a kill needs only Redis.") from None


def _in_redis(order: argparse.Namespace) -> Any:
    from ..rollback.kill import kill
    from ..runtime.direct import on_redis

    what = order.service, order.release, order.reason, f"{actor_name(order.actor)} (direct)"
    return on_redis(lambda store: kill(store, *what, force=order.force)).model_dump(mode="json")


def show_proof(proof: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(proof)
        return
    switch = proof["gateways"]
    rows = [("manifest", f"{proof['stable']}, sha256:{proof['digest']}")]
    for name, ms in switch["confirmed"].items():
        when = f"switched in {ms:g} ms" if proof.get("changed", True) else "had already switched"
        rows.append(("gateway", f"{name} {when}"))
    rows += [("gateway", f"{name} is SILENT") for name in switch["silent"]]
    for smoke in proof["smoke"]:
        said = smoke["said"] if smoke["passed"] else f"FAILED: {smoke['said']}"
        rows.append(("smoke", f"{smoke['route']}: {said} ({smoke['milliseconds']:g} ms)"))
    tell("\n".join([proof["message"], *(f"  {what:<10}{detail}" for what, detail in rows)]))
