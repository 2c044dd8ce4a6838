"""A server on loopback that keeps issues as GitHub's REST API documents it, and misbehaves on request."""

import json
import re
import threading
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "made-up-token-for-the-tests"
BY_ID = "/repositories/42"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    body: dict | None


@dataclass
class Answer:
    status: int
    body: object = None
    headers: dict = field(default_factory=dict)


HANG_UP = Answer(0)


def now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class FakeGitHub:
    """Serves `repo` under /api/v3, as GitHub Enterprise Server does."""

    repo = "team/compiler"

    def __init__(self):
        self.issues = []
        self.comments = {}
        self.requests = []
        self.deleted = set()
        self.old_names = set()
        self.login = "samebits-bot"
        self.roles = {}
        self._surprises = []
        self._lock = threading.RLock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.github = self
        self.origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{self.origin}/api/v3"
        self.environment = {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN}

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def writes(self):
        return [request for request in self.requests if request.method != "GET"]

    def surprise(self, method, ending, answer, times=1, done=False):
        """The next such requests get `answer`, or what it returns. With `done`, they take effect first."""
        self._surprises += [(method, ending, answer, done)] * times

    def add_issue(self, title, body, user=None, **more):
        number = len(self.issues) + 1
        issue = {
            "id": uuid.uuid4().int % 10**12,
            "number": number,
            "title": title,
            "body": body,
            "state": "open",
            "state_reason": None,
        }
        issue |= {"closed_at": None, "updated_at": now(), "comments": 0}
        issue |= {"user": self._user(user), "author_association": "NONE"}
        self.issues.append(issue | {"html_url": f"{self.origin}/{self.repo}/issues/{number}"} | more)
        self.comments[number] = []
        return self.issues[-1]

    def add_comment(self, number, body, user=None, association="NONE"):
        comment = {"body": body, "user": self._user(user), "author_association": association}
        self.comments[number].append(comment)
        self.issues[number - 1].update(comments=len(self.comments[number]), updated_at=now())
        return comment

    def set_state(self, number, state, state_reason=None):
        closed_at = now() if state == "closed" else None
        self.issues[number - 1].update(state=state, state_reason=state_reason, closed_at=closed_at, updated_at=now())
        return self.issues[number - 1]

    def answer(self, request):
        with self._lock:
            self.requests.append(request)
            for position, (method, ending, answer, done) in enumerate(self._surprises):
                if method == request.method and request.path.endswith(ending):
                    del self._surprises[position]
                    usual = self._route(request) if done else None
                    return (answer(usual) if callable(answer) else answer) or usual or self._route(request)
            return self._route(request)

    def _user(self, login):
        login = login or self.login
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def _route(self, request):
        if request.headers.get("authorization") != f"Bearer {TOKEN}":
            return Answer(401, {"message": "Bad credentials"})
        if not request.headers.get("user-agent"):
            return Answer(403, {"message": "A User-Agent is required"})
        if request.path == "/api/v3/user":
            is_app = self.login.endswith("[bot]")
            return Answer(*(403, {"message": "Not accessible by integration"}) if is_app else (200, self._user(None)))
        if (request.method, request.path) == ("POST", "/api/graphql"):
            return Answer(200, {"data": {"viewer": {"login": self.login}}})
        if match := re.fullmatch(f"/api/v3/repos/{self.repo}/collaborators/([^/]+)/permission", request.path):
            role = self.roles.get(match[1], "read")
            return Answer(200, {"permission": {"triage": "read"}.get(role, role), "role_name": role})
        match = re.fullmatch(rf"/api/v3(?:/repos/([^/]+/[^/]+)|{BY_ID})(/issues(?:/(\d+)(/comments)?)?)", request.path)
        if match and match[1] in self.old_names:
            location = f"{self.url}{BY_ID}{match[2]}?{urlencode(request.query)}"
            return Answer(301 if request.method == "GET" else 307, {"message": "Moved"}, {"Location": location})
        number = int(match[3] or 0) if match else 0
        if not match or (match[1] or self.repo).lower() != self.repo or number > len(self.issues):
            return Answer(404, {"message": "Not Found"})
        if number in self.deleted:
            return Answer(410, {"message": "This issue was deleted"})
        for name, most in (("title", 256), ("body", 65536)):
            if len((request.body or {}).get(name, "")) > most:
                return Answer(422, {"message": "Validation Failed", "errors": [{"message": f"{name} is too long"}]})
        match request.method, bool(number), bool(match[4]):
            case "GET", False, _:
                return self._page(self._listed(request.query), match[2], request.query)
            case "POST", False, _:
                return Answer(201, self.add_issue(**request.body))
            case "GET", True, False:
                return Answer(200, self.issues[number - 1])
            case "PATCH", True, False:
                return Answer(200, self.set_state(number, **request.body))
            case "GET", True, True:
                return self._page(self.comments[number], match[2], request.query)
            case "POST", True, True:
                return Answer(201, self.add_comment(number, request.body["body"]))
        return Answer(404, {"message": "Not Found"})

    def _listed(self, query):
        issues = [
            issue
            for issue in self.issues
            if query.get("state", "open") in ("all", issue["state"])
            and issue["updated_at"] >= query.get("since", "")
            and issue["number"] not in self.deleted
        ]
        return issues if query.get("direction") == "asc" else issues[::-1]

    def _page(self, items, path, query):
        """The next page is reached by a cursor, under another path, so only the `link` header leads there."""
        start = int(query.get("after", "at0").removeprefix("at"))
        end = start + min(int(query.get("per_page", 30)), 100)
        link = f'<{self.url}{BY_ID}{path}?{urlencode(query | {"after": f"at{end}"})}>; rel="next"'
        return Answer(200, items[start:end], {"Link": link} if end < len(items) else {})


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, url.path, dict(parse_qsl(url.query)), headers, json.loads(sent or "null"))
        answer = self.server.github.answer(request)
        if answer is HANG_UP:
            return
        content = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        self.send_response_only(answer.status)
        usual = {"Date": self.date_time_string(), "Content-Type": "application/json", "Content-Length": len(content)}
        for name, value in (usual | answer.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_PATCH = do_GET

    def log_message(self, *_):
        pass
