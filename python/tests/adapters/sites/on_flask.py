import flask
from common import EXPOSED, ORIGIN, Host
from flask_cors import CORS

from tickgate.flask import RateLimit
from tickgate.wsgi import RateLimitMiddleware


def routes(site, decorate=lambda view: view, decision=lambda: flask.g.tickgate):
    app = flask.Flask(__name__)
    if site.has_cors:
        CORS(app, origins=[ORIGIN], expose_headers=EXPOSED)

    @app.get("/")
    @decorate
    def route():
        action, status, body = site.handle(flask.request.headers, decision())
        if action == "abort":
            flask.abort(status)
        return site.stream() if action == "stream" else (body, status)

    return app


def build_middleware(site):
    app = routes(site, decision=lambda: flask.request.environ["tickgate.decision"])
    app.wsgi_app = RateLimitMiddleware(app.wsgi_app, site.limits, **site.options)
    return app


def build_extension(site):
    app = routes(site)
    RateLimit(app, site.limits, **site.options)
    return app


def build_decorator(site):
    return routes(site, RateLimit().limit(site.limits, **site.options))


def respond(body, status):
    return flask.jsonify(body), status


middleware = Host(build_middleware, respond).wsgi
extension = Host(build_extension, respond).wsgi
decorator = Host(build_decorator, respond).wsgi
