"""Another program on a port of this machine, which notes all that it is sent."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Bystander(ThreadingHTTPServer):
    def __init__(self, port=0, answer='{"id": "1", "proof": "none"}'):
        super().__init__(("127.0.0.1", port), _Noting)
        self.url, self.requests = f"http://127.0.0.1:{self.server_port}", []
        self.answer = answer.encode()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Noting(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append((self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(self.server.answer)

    do_GET = do_POST = answer  # noqa: N815
