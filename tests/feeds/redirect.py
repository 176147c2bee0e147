"""Sends every request of yfinance and ccxt to a port on loopback, so that none can reach a real host."""

import os


def redirect(port, set_attribute=setattr, set_variable=os.environ.__setitem__):
    """`port` is a function. https://HOST/PATH becomes http://127.0.0.1:PORT/HOST/PATH, with no proxy between."""
    import curl_cffi.requests
    import requests

    def redirected(request):
        def to_loopback(session, method, url, **more):
            return request(session, method, f"http://127.0.0.1:{port()}/{url.partition('://')[2]}", **more)

        return to_loopback

    set_variable("no_proxy", "127.0.0.1")
    for session in (curl_cffi.requests.Session, requests.Session):
        set_attribute(session, "request", redirected(session.request))


if __name__ == "sitecustomize":  # a copy of that name serves a command in another process
    redirect(lambda: os.environ["SERVICES_PORT"])
