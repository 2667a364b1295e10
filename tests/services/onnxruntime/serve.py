import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Or the import starts to report to its makers.

import numpy
import onnxruntime

session = onnxruntime.InferenceSession("model.onnx")


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        (y,) = session.run(None, {"x": numpy.array([[1, 2], [3, 4]], numpy.float32)})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(str(y.tolist()).encode())

    def log_message(self, *arguments):
        pass


HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
