"""OpenFeature's remote evaluation, for an app that picks its release itself."""

from fastapi import APIRouter

router = APIRouter(prefix="/ofrep/v1")
