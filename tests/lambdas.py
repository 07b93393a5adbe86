"""Lambda's side of its runtime API, with API Gateway in front and moto's S3, SQS and Secrets Manager behind."""

import base64
import json
import queue
import signal
import subprocess
import sys
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import boto3
from harness import Installation, free_port
from moto.server import ThreadedMotoServer

CREDENTIALS = {"aws_access_key_id": "test", "aws_secret_access_key": "test", "region_name": "us-east-1"}


def serve(respond):
    """`respond` takes a request with its `body`, and gives the status, the headers and the body."""

    class Handler(BaseHTTPRequestHandler):
        def answer(self):
            self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, headers, body = respond(self)
            self.send_response(status)
            for name, value in [*headers, ("Content-Length", len(body))]:
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = do_DELETE = answer

        def log_message(self, *args):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.handle_error = lambda *args: None  # a killed process hangs up
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class Function:
    """One process of the real runtime client, frozen between invocations."""

    def __init__(self, env):
        self.events, self.results, self.lock = queue.Queue(), queue.Queue(), threading.Lock()
        self.server = serve(self.respond)
        env = env | {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{self.server.server_port}"}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "awslambdaric", "aide.config.serverless.handler"], env=env
        )

    def respond(self, request):
        if request.command == "POST":
            self.process.send_signal(signal.SIGSTOP)
            self.results.put((request.path, json.loads(request.body)))
            return 202, [], b"{}"
        event, seconds = self.events.get()
        headers = {
            "Aws-Request-Id": uuid.uuid4(),
            "Deadline-Ms": int((time.time() + seconds) * 1000),
            "Invoked-Function-Arn": "arn",
        }
        named = [(f"Lambda-Runtime-{name}", value) for name, value in headers.items()]
        return 200, [*named, ("Content-Type", "application/json")], json.dumps(event).encode()

    def __call__(self, event, seconds=900):
        with self.lock:
            self.events.put((event, seconds))
            self.process.send_signal(signal.SIGCONT)
            path, result = self.results.get(timeout=120)
        assert path.endswith("/response"), result
        return result

    def __enter__(self):
        return self

    def __exit__(self, *args):
        self.process.kill()
        self.process.wait()
        self.server.shutdown()


def http_event(method, path, headers=(), body=b""):
    path, _, query = path.partition("?")
    return {
        "version": "2.0",
        "rawQueryString": query,
        "headers": {"x-forwarded-proto": "http", **{name.lower(): value for name, value in headers}},
        "requestContext": {"http": {"method": method, "path": path, "sourceIp": "127.0.0.1"}},
        "body": base64.b64encode(body).decode(),
        "isBase64Encoded": True,
    }


class Cloud:
    def __init__(self):
        self.moto = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
        self.moto.start()
        aws, name = {**CREDENTIALS, "endpoint_url": f"http://127.0.0.1:{port}"}, uuid.uuid4().hex
        self.sqs, self.s3 = boto3.client("sqs", **aws), boto3.client("s3", **aws)
        self.queue, self.bucket, self.posted = self.sqs.create_queue(QueueName=name)["QueueUrl"], name, []
        self.s3.create_bucket(Bucket=name)
        self.gateway = serve(self.respond)
        self.url = f"http://127.0.0.1:{self.gateway.server_port}"
        self.site = Installation(
            empty=True,
            queue_url=self.queue,
            storage_url=f"s3://{name}",
            socket_url=f"{self.url.replace('http', 'ws')}/stage",
            allowed_networks="localhost",
            secret_key=name,
            lease_seconds="120",
        )
        self.site.env |= {key.upper(): value for key, value in aws.items() if key.startswith("aws")}
        self.site.env |= {"AWS_DEFAULT_REGION": "us-east-1", "AWS_ENDPOINT_URL": aws["endpoint_url"]}
        secret = boto3.client("secretsmanager", **aws).create_secret(
            Name=name, SecretString=json.dumps({"AIDE_SECRET_KEY": name, "AIDE_MODEL_TIMEOUT": 60})
        )
        self.env = self.site.env | {"AIDE_SECRET_KEY": "", "AIDE_SECRETS_ARNS": secret["ARN"]}
        self.web = self.function()

    def function(self):
        own = {"AIDE_HOME": str(self.site.home / uuid.uuid4().hex)}  # with PostgreSQL, no two share a disk
        return Function(self.env | own if "AIDE_DATABASE_URL" in self.env else self.env)

    def respond(self, request):
        if request.path.startswith("/stage/@connections/"):
            self.posted.append(json.loads(request.body))
        if request.path.startswith("/stage"):
            return 200, [], b""
        reply = self.web(http_event(request.command, request.path, request.headers.items(), request.body))
        headers = [(name, value) for name, value in reply.get("headers", {}).items() if name != "content-length"]
        body = base64.b64decode(reply["body"]) if reply.get("isBase64Encoded") else reply.get("body", "").encode()
        return reply["statusCode"], headers + [("Set-Cookie", cookie) for cookie in reply.get("cookies", [])], body

    def received(self, seconds=20):
        """Takes what is in the queue, as the event that Lambda makes of it."""
        found = self.sqs.receive_message(QueueUrl=self.queue, MaxNumberOfMessages=10, WaitTimeSeconds=seconds)
        for message in found.get("Messages", []):
            self.sqs.delete_message(QueueUrl=self.queue, ReceiptHandle=message["ReceiptHandle"])
        return {"Records": [{"messageId": m["MessageId"], "body": m["Body"]} for m in found.get("Messages", [])]}

    def invoke(self, event, seconds=900):
        """In a new process, which is killed as it answers."""
        with self.function() as function:
            return function(event, seconds)

    def close(self):
        self.web.__exit__()
        self.gateway.shutdown()
        self.moto.stop()
        self.site.remove()
