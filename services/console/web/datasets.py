"""The pages for datasets."""

from fastapi import APIRouter

router = APIRouter()
