"""The one outbound HTTP client."""

import asyncio
import atexit
import ipaddress
import re
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import orjson
from django.conf import settings
from yarl import URL

from aide.sdk import Failure

MAX_REDIRECTS = 5
CROWD = 80
# A whole exchange may last this many times its longest silence, so that a trickle ends too.
TOTAL_TIMEOUTS = 30
ENCODED = re.compile(r"https?://[a-z0-9.:-]+/[A-Za-z0-9._~!$&'()*+,;=:@/?%-]*")
REFUSAL = "it is a private address, and AIDE_ALLOWED_NETWORKS does not list it"
NAT64 = ipaddress.ip_network("64:ff9b::/96")
_sessions: dict[bool, aiohttp.ClientSession] = {}


def is_allowed(address: str, listed: bool = True) -> bool:
    ip = ipaddress.ip_address(address)
    if isinstance(ip, ipaddress.IPv6Address):  # an IPv4 address can hide inside one
        ip = ip.ipv4_mapped or ip.sixtofour or (ipaddress.IPv4Address(ip.packed[-4:]) if ip in NAT64 else ip)
    for entry in settings.ALLOWED_NETWORKS:
        with suppress(ValueError):  # a host name
            if ip in ipaddress.ip_network(entry, strict=False):
                return listed
    return ip.is_global and not (ip.is_multicast or ip.is_reserved)


def _url(text: str) -> URL:
    return URL(text, encoded=bool(ENCODED.fullmatch(text)))  # as it is, since a signature may cover it


def _guarded_socket(info: aiohttp.AddrInfoType) -> socket.socket:
    """Checks the address that is about to be dialled, which no spelling of a host or second DNS answer can evade."""
    family, kind, protocol, _, address = info
    if not is_allowed(str(address[0])):
        raise PermissionError(0, REFUSAL)
    return socket.socket(family, kind, protocol)


async def proxy_for(host: str) -> str | None:
    """A private address is dialled from here, past the guard. A name that only the proxy knows is an outside one."""
    if not settings.PROXY_URL or host in settings.ALLOWED_NETWORKS:
        return None
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        return settings.PROXY_URL
    return settings.PROXY_URL if all(is_allowed(str(each[4][0]), listed=False) for each in found) else None


def _session(guarded: bool) -> aiohttp.ClientSession:
    if guarded not in _sessions:
        connector = aiohttp.TCPConnector(limit=0, socket_factory=_guarded_socket if guarded else None)
        jar, headers = aiohttp.DummyCookieJar(), {"User-Agent": "fusion-aide"}
        _sessions[guarded] = aiohttp.ClientSession(connector=connector, cookie_jar=jar, headers=headers)
    return _sessions[guarded]


@atexit.register
def _abandon() -> None:
    """The connections end with the process. Left attached, each session would log that it was never closed."""
    for session in _sessions.values():
        if session.connector:
            vars(session.connector)["_closed"] = True


class Response:
    streaming = 0

    def __init__(self, response: aiohttp.ClientResponse, max_bytes: int) -> None:
        self.status = response.status
        self.headers: Mapping[str, str] = response.headers
        self._response, self._max_bytes = response, max_bytes

    async def chunks(self) -> AsyncIterator[bytes]:
        size, content = 0, self._response.content
        Response.streaming += 1
        try:
            while chunk := await content.readany():
                if (size := size + len(chunk)) > self._max_bytes:
                    message = f"{self._response.url.host} sent more than {self._max_bytes:,} bytes."
                    raise Failure(message, "too_large", 502)
                yield chunk
                if Response.streaming > CROWD and len(chunk) < 16_000 and not content.is_eof():
                    # Lets more arrive, so that the whole process handles about 4,000 pieces a second.
                    await asyncio.sleep(min(Response.streaming / 4000, 0.25))
        finally:
            Response.streaming -= 1

    async def read(self) -> bytes:
        return b"".join([chunk async for chunk in self.chunks()])


class Client:
    """Implements `aide.sdk.Http`. A `trusted` one may reach the address it is given, though not be redirected."""

    def __init__(self, trusted: bool = False) -> None:
        self.trusted = trusted

    @asynccontextmanager
    async def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        json: Any = None,
        data: bytes | None = None,
        timeout: float = 30,
        max_bytes: int = 10 << 20,
        idempotent: bool = False,
    ) -> AsyncIterator[Response]:
        options: dict[str, Any] = {
            "headers": {**({} if json is None else {"Content-Type": "application/json"}), **(headers or {})},
            "data": data if json is None else orjson.dumps(json),
            "timeout": aiohttp.ClientTimeout(timeout * TOTAL_TIMEOUTS, connect=timeout, sock_read=timeout),
            "allow_redirects": False,
        }
        host = "The address"
        try:
            address = _url(url)
            host = address.host or host
            try:
                response = await self._send(method, address, options)
            except aiohttp.ServerDisconnectedError, aiohttp.ClientOSError:
                if not idempotent:
                    raise
                response = await self._send(method, address, options)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise _failure(error, host, timeout) from error
        try:
            async with response:
                yield Response(response, max_bytes)
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(error, host, timeout) from error

    async def resolve(self, host: str) -> str:
        try:
            found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except OSError, UnicodeError:
            raise Failure(f"{host} cannot be reached: its name is not known.", "unreachable", 502) from None
        for *_, address in sorted(found):  # IPv4 first
            if self.trusted or host in settings.ALLOWED_NETWORKS or is_allowed(str(address[0])):
                return str(address[0])
        raise Failure(f"{host} cannot be reached: {REFUSAL}.", "unreachable", 502)

    async def _send(self, method: str, first: URL, options: dict[str, Any]) -> aiohttp.ClientResponse:
        url = first
        for _ in range(MAX_REDIRECTS + 1):
            if url.scheme not in ("http", "https") or not url.host:
                raise Failure("Only http and https addresses can be reached.")
            same_origin = url.origin() == first.origin()
            guarded = not ((self.trusted and same_origin) or url.host in settings.ALLOWED_NETWORKS)
            sent = options if same_origin else {**options, "headers": None}  # headers may hold credentials
            proxy = await proxy_for(url.host)
            response = await _session(guarded and not proxy).request(method, url, proxy=proxy, **sent)
            location = response.headers.get("Location")
            if method != "GET" or response.status not in (301, 302, 303, 307, 308) or not location:
                return response
            response.close()
            url = url.join(_url(location))
        raise Failure(f"{first.host} redirected more than {MAX_REDIRECTS} times.", "unreachable", 502)


def _failure(error: Exception, host: str, timeout: float) -> Failure:
    if isinstance(error, TimeoutError):
        return Failure(f"{host} did not answer within {timeout:g} seconds.", "timeout", 504)
    if isinstance(error, aiohttp.ClientConnectorError):
        return Failure(f"{error.host} cannot be reached: {error.strerror or error.os_error}.", "unreachable", 502)
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return Failure(f"{host} cannot be reached: the proxy answered {error.status}.", "unreachable", 502)
    if isinstance(error, ValueError):
        return Failure("The address or a header is malformed.")
    return Failure(f"The connection to {host} was cut before the answer was complete.", "connection_lost", 502)
