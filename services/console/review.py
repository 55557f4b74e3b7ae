"""The routes for blind review."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/v1/services/{service}")
