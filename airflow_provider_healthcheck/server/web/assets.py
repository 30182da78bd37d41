"""The board's styles and scripts, behind the login like everything else."""

import hashlib
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.staticfiles import StaticFiles

_FOLDER = Path(__file__).parent / "static"
_files = StaticFiles(directory=_FOLDER)

# Part of every address, so that browsers may keep the files for good and still see an upgrade.
VERSION = hashlib.sha256(b"".join(file.read_bytes() for file in sorted(_FOLDER.iterdir()))).hexdigest()[:12]

router = APIRouter(include_in_schema=False)


@router.get("/static/{version}/{name}")
async def asset(request: Request, name: str) -> Response:
    response = await _files.get_response(name, request.scope)
    response.headers["Cache-Control"] = "private, max-age=31536000, immutable"
    return response
