"""What keeps other sites, and text that holds markup, from acting with the user's login."""

from fastapi import HTTPException, Request, status
from fastapi.security import HTTPBearer

# The board shares Airflow's origin, so no inline script or style may ever run in it.
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# Read as Airflow reads it: with a blank token, the login is the cookie's.
_bearer_token = HTTPBearer(auto_error=False)


async def refuse_other_sites(request: Request) -> None:
    """Refuse a write that another site could have made a browser send with Airflow's cookie.

    A form cannot set a header. A script can where Airflow's CORS settings let it, but the browser then says so.
    """
    if request.method == "GET" or await _bearer_token(request):
        return
    from_here = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
    if not (from_here and request.headers.get("X-Requested-With") == "healthcheck"):
        raise HTTPException(
            status.HTTP_403_FORBIDDEN,
            "An action must come from the board, or carry a bearer token. "
            "With Airflow's cookie, send the header 'X-Requested-With: healthcheck' from Airflow's own origin.",
        )
