"""Access control. Without a token, only local programs and the review page itself are allowed."""

import re
from dataclasses import dataclass
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any other host name may have been pointed at this machine by DNS rebinding.
LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.IGNORECASE)
# These routes expose no data of the run.
PUBLIC_PATH = re.compile(r"/(|docs|health|openapi\.json|static/.*)")
SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@dataclass(frozen=True)
class AuthMiddleware:
    """Rejects unauthorized requests, and adds `SECURITY_HEADERS` to every response."""

    app: ASGIApp
    token: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        is_public = scope["type"] == "lifespan" or PUBLIC_PATH.fullmatch(scope["path"])
        error_response = None if is_public else self._check_access(Headers(scope=scope))
        await (error_response or self.app)(scope, receive, send_with_headers)

    def _check_access(self, headers: Headers) -> JSONResponse | None:
        """Return the error response for a request with these `headers`, or None to allow it."""
        if self.token:  # It is never sent as a cookie, which rules out cross-site request forgery.
            authorization = headers.get("authorization", "")
            if compare_digest(authorization.encode(), f"Bearer {self.token}".encode()):
                return None
            body = {"detail": "Send the header `Authorization: Bearer TOKEN`."}
            return JSONResponse(body, 401, {"WWW-Authenticate": "Bearer"})
        host = headers.get("host", "")
        if (
            LOOPBACK_HOST.fullmatch(host)
            and headers.get("origin") in (None, f"http://{host}")
            and headers.get("sec-fetch-site") in (None, "none", "same-origin")
        ):
            return None
        body = {"detail": "Cross-origin requests and non-loopback host names require a token."}
        return JSONResponse(body, 403)
