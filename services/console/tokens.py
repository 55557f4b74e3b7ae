"""The routes that manage named tokens."""

from fastapi import APIRouter, Response

from ..core.model.access import Grant, Role, Token
from ..core.model.audit import Decision
from ..core.model.base import Frozen, Name
from ..core.model.status import Outcome
from ..ops import tokens
from .api import Admin

router = APIRouter(prefix="/api/v1/tokens")


class NewToken(Frozen):
    name: Name
    role: Role


@router.post("")
async def create_token(caller: Admin, body: NewToken, response: Response) -> Grant:
    response.headers["Cache-Control"] = "no-store"
    return await tokens.create(caller, body.name, body.role)


@router.get("")
async def list_tokens(caller: Admin) -> list[Token]:
    return await tokens.listing(caller)


@router.get("/history")
async def token_history(caller: Admin) -> list[Decision]:
    return await tokens.history(caller)


@router.post("/{name}/revoke")
async def revoke_token(caller: Admin, name: Name) -> Outcome:
    return await tokens.revoke(caller, name)
