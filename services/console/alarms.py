"""The routes through which a monitor kills a release."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/v1")
