"""The pages for releases."""

from fastapi import APIRouter

router = APIRouter()
