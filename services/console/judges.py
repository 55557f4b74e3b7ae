"""The routes for judges and their calibrations."""

from fastapi import APIRouter

router = APIRouter(prefix="/api/v1/services/{service}")
