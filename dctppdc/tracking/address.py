"""Where MLflow is, and how to show that without giving away credentials."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote

SQLITE = "sqlite:///"
DEFAULT_URI = f"{SQLITE}mlflow.db"  # relative, so that the folder's name needs no quoting
LOCAL_UI = "http://127.0.0.1:5000"
SERVING_PORT = 5001  # `mlflow models serve` would take the port of `mlflow ui`
# The login runs up to the last "@", as people leave "/" and "@" in passwords unescaped.
_PARTS = re.compile(r"([\w+.-]+://)(?:([^/].*)@)?([^?]*)(?:\?(.*))?", re.DOTALL)
_SHORTEST_SECRET = 3  # hiding shorter pieces would garble ordinary words


@dataclass(frozen=True)
class Address:
    uri: str
    public: str
    secrets: tuple[str, ...]

    @classmethod
    def from_environment(cls) -> "Address":
        uri = os.environ.get("MLFLOW_TRACKING_URI") or DEFAULT_URI
        parts = _PARTS.fullmatch(uri)
        scheme, login, place, query = parts.groups("") if parts else ("", "", uri, "")
        password = login.partition(":")[2] or login  # a token may stand alone
        secrets = {login, password, unquote(password), query}
        # A URL parser takes a password with these in it for a host, a port and a path.
        secrets.update(
            piece for piece in re.split("[/?#@]", password) if len(piece) >= _SHORTEST_SECRET
        )
        secrets.update(
            os.environ.get(f"MLFLOW_TRACKING_{key}", "") for key in ("PASSWORD", "TOKEN")
        )
        return cls(uri, scheme + place, tuple(sorted(secrets - {""}, key=len, reverse=True)))

    def scrub(self, text: str) -> str:
        text = text.replace(self.uri, self.public)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

    @property
    def remote(self) -> bool:
        """Whether it is a server of MLflow's, and not a database."""
        return self.uri.startswith(("http:", "https:", "databricks"))

    @property
    def ui(self) -> str | None:
        """The UI's address, where it can be known."""
        if self.uri.startswith(("http:", "https:")):
            return self.public.rstrip("/")
        return None if self.uri.startswith("databricks") else LOCAL_UI

    @property
    def command(self) -> str | None:
        """What to type, in the current folder, to start the UI."""
        if self.remote:
            return None
        # With an old file store in the folder, a bare `mlflow ui` opens that instead.
        if self.uri == DEFAULT_URI and not any(Path("mlruns").glob("[0-9]*/meta.yaml")):
            return "mlflow ui"
        store = shlex.quote(self.uri) if self.uri == self.public else '"$MLFLOW_TRACKING_URI"'
        return f"mlflow ui --backend-store-uri {store}"

    def how_to_serve(self, model: str) -> str:
        """Markdown with a command that works in any folder, and that has no credentials."""
        serve = f"mlflow models serve -m {model} --env-manager local --port {SERVING_PORT}"
        store = self.uri
        if store.startswith(SQLITE):
            path, mark, query = store.removeprefix(SQLITE).partition("?")
            store = SQLITE + quote(str(Path(unquote(path)).absolute())) + mark + query
        elif store != self.public:
            return f"With `MLFLOW_TRACKING_URI` set as for the sweep, serve it with:\n\n    {serve}"
        return f"Serve it with:\n\n    MLFLOW_TRACKING_URI={shlex.quote(store)} {serve}"
