from common import EXPOSED, ORIGIN, Host
from fastapi import Depends, FastAPI, HTTPException, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import JSONResponse, StreamingResponse

from tickgate.asgi import RateLimitMiddleware
from tickgate.fastapi import RateLimit


def routes(site, *dependencies, makes_responses=True):
    app = FastAPI()

    @app.get("/", dependencies=dependencies)
    async def route(request: Request, response: Response):
        action, status, body = await site.handle_async(request.headers, request.state.tickgate)
        if action == "abort":
            raise HTTPException(status)
        if action == "stream":
            return StreamingResponse(site.stream_async())
        response.status_code = status
        return JSONResponse(body, status, response.headers) if makes_responses else body

    return app


def with_cors(site, app):
    return CORSMiddleware(app, allow_origins=[ORIGIN], expose_headers=EXPOSED) if site.has_cors else app


def build_middleware(site):
    return with_cors(site, RateLimitMiddleware(routes(site), site.limits, **site.options))


def build_dependency(site):
    return with_cors(
        site, routes(site, Depends(RateLimit(site.limits, **site.options)), makes_responses=False)
    )


def build_both(site):
    app = routes(site, Depends(RateLimit(site.limits, **site.options)))
    app.add_middleware(RateLimitMiddleware, limits="1/s", exempt=lambda _: True)
    return with_cors(site, app)


middleware = Host(build_middleware, JSONResponse).asgi()
dependency = Host(build_dependency, JSONResponse).asgi()
both = Host(build_both, JSONResponse).asgi()
