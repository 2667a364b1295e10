"""Answers every HTTP request with a digest of its path, on the port that is its argument."""

import hashlib
import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import TCPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = json.dumps({"digest": hashlib.sha256(self.path.encode()).hexdigest()}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(HTTPServer):
    server_bind = TCPServer.server_bind  # HTTPServer's own looks up the host's name


Server(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
