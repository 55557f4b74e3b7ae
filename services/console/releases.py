"""The routes for a service's releases."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/v1/services/{service}")
