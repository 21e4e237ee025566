"""An HTTP server on loopback for tests of read_api, and the OAuth server that the mocks of services share."""

import base64
import dataclasses
import email.utils
import functools
import json
import secrets
import threading
import time
import urllib.parse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

CLIENT_ID, CLIENT_SECRET, REFRESH_TOKEN = "the-client", "hush-client/secret+1", "hush-refresh-token"


@functools.cache
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return pem.decode()


def claims_of(token, audience):
    public = serialization.load_pem_private_key(private_key().encode(), None).public_key()
    key = jwt.PyJWK(jwt.algorithms.RSAAlgorithm.to_jwk(public, as_dict=True), "RS256")
    return jwt.decode(token, key, algorithms=["RS256"], audience=audience, options={"require": ["exp", "iss"]})


def literal(value):
    return "'" + str(value).replace("\\", "\\\\").replace("'", "\\'") + "'"


def read_api(connection="c", **options):
    """A call in SQL. `__` in a name stands for a dot."""
    arguments = "".join(f", `{name.replace('__', '.')}` => {literal(value)}" for name, value in options.items())
    return f"read_api('{connection}'{arguments})"


def create_connection(kind, name="c", **options):
    listed = ", ".join(f"{key} {literal(value)}" for key, value in options.items())
    return f"CREATE CONNECTION {name} TYPE {kind} OPTIONS ({listed})"


@dataclasses.dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes

    @property
    def login(self):
        """The user and the password of basic authentication."""
        scheme, _, code = self.headers.get("Authorization", "").partition(" ")
        return tuple(base64.b64decode(code).decode().split(":", 1)) if scheme == "Basic" else None


@dataclasses.dataclass
class Reply:
    """A body that is not bytes is sent as JSON. With `cut_at`, the connection drops after that many bytes of it."""

    body: object = b""
    status: int = 200
    headers: dict = dataclasses.field(default_factory=dict)
    cut_at: int | None = None


class MockApi:
    """`answer` gets each Request, and gives a Reply or only its body."""

    def __init__(self, answer=None, tls=None):
        if answer:
            self.answer = answer
        self.requests = []
        # Replies that go out first, one to each request.
        self.faults = []
        self.lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.api = self
        # Tests kill the client.
        self._server.handle_error = lambda *_: None
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        self.errors = []

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        if self.errors:
            raise self.errors[0]

    def now(self):
        return time.time()

    def reply_to(self, request):
        with self.lock:
            self.requests.append(request)
            try:
                reply = self.faults.pop(0) if self.faults else self.answer(request)
            except Exception as error:
                self.errors.append(error)
                reply = Reply(f"The mock has failed: {error!r}", 418)
            reply = reply if isinstance(reply, Reply) else Reply(reply)
            is_bytes = isinstance(reply.body, bytes)
            return reply if is_bytes else dataclasses.replace(reply, body=json.dumps(reply.body).encode())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        api = self.server.api
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fields = dict(urllib.parse.parse_qsl(query, keep_blank_values=True))
        request = Request(self.command, urllib.parse.unquote(path), fields, self.headers, body)
        reply = Reply(status=414) if len(self.path) > 16384 else api.reply_to(request)
        self.send_response_only(reply.status)
        usual = {"Date": email.utils.formatdate(api.now(), usegmt=True), "Content-Length": len(reply.body)}
        for name, value in (usual | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(reply.body[: reply.cut_at])
        self.close_connection |= reply.cut_at is not None

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def log_message(self, *_):
        pass


class OAuth:
    """Gives tokens for client credentials, a refresh token or a JWT (RFC 6749 and 7523)."""

    def __init__(self, audience=None):
        self.audience = audience
        self.tokens = set()
        self.refresh_token = REFRESH_TOKEN
        self.rotates = False
        self.claims = None
        self.extra = {}

    def grant(self, request):
        form = dict(urllib.parse.parse_qsl(request.body.decode()))
        assert request.headers["Content-Type"] == "application/x-www-form-urlencoded"
        client = request.login or (form.get("client_id"), form.get("client_secret"))
        if form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer":
            self.claims = claims_of(form["assertion"], self.audience)
        elif client != (CLIENT_ID, CLIENT_SECRET):
            return Reply({"error": "invalid_client", "error_description": f"No such client: {client}"}, 400)
        elif form["grant_type"] == "refresh_token" and form["refresh_token"] != self.refresh_token:
            return Reply({"error": "invalid_grant", "error_description": "expired access/refresh token"}, 400)
        answer = {"access_token": "hush-" + secrets.token_hex(8), "token_type": "Bearer"} | self.extra
        self.tokens.add(answer["access_token"])
        if self.rotates:
            self.refresh_token = answer["refresh_token"] = "hush-" + secrets.token_hex(8)
        return answer

    def admits(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens
