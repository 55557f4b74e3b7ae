"""The pages for gate runs."""

from fastapi import APIRouter

router = APIRouter()
