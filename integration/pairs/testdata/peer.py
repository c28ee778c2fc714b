"""Each side of each of Warren's pairs, in pika, from the documented wire format alone.

Usage: AMQP_URL=... peer.py ROLE. It reads and prints the same lines as the Go programs.
"""

import json
import os
import sys

import pika

QUORUM = {"x-queue-type": "quorum"}

connection = pika.BlockingConnection(pika.URLParameters(os.environ["AMQP_URL"]))
channel = connection.channel()


def show(**fields):
    print(json.dumps(fields), flush=True)


def publish_lines(exchange, key, **properties):
    """Publishes each line of input, and yields it once the broker has confirmed it."""
    channel.confirm_delivery()
    for line in map(json.loads, sys.stdin):
        channel.basic_publish(exchange, key, json.dumps(line["body"]), pika.BasicProperties(
            message_id=line["id"], correlation_id=line["id"], type=line["type"],
            content_type="application/json", delivery_mode=2, **properties))
        yield line


def consume(queue, handle):
    def on_message(_channel, method, properties, body):
        handle(properties, json.loads(body))
        channel.basic_ack(method.delivery_tag)

    channel.basic_consume(queue, on_message)
    print("msg=ready", file=sys.stderr, flush=True)
    channel.start_consuming()


def show_message(properties, body):
    show(id=properties.message_id, type=properties.type, body=body)


def send():
    channel.queue_declare("orders", durable=True, arguments=QUORUM)
    for line in publish_lines("", "orders"):
        show(id=line["id"], type=line["type"])


def receive():
    channel.queue_declare("orders", durable=True, arguments=QUORUM)
    consume("orders", show_message)


def publish():
    channel.exchange_declare("events", "fanout", durable=True)
    for line in publish_lines("events", ""):
        show(id=line["id"], type=line["type"])


def subscribe():
    channel.exchange_declare("events", "fanout", durable=True)
    queue = channel.queue_declare("", exclusive=True).method.queue
    channel.queue_bind(queue, "events")
    consume(queue, show_message)


def call():
    """Uses a reply queue, as the tutorials do, where Warren's client uses direct reply-to."""
    queue = channel.queue_declare("", exclusive=True).method.queue
    replies = channel.consume(queue, auto_ack=True)
    for _ in publish_lines("", "rpc_queue", reply_to=queue):
        _, properties, body = next(replies)
        if properties.type == "rpc.error":
            show(id=properties.correlation_id, error=json.loads(body))
        else:
            show(id=properties.correlation_id, type=properties.type, body=json.loads(body))


def serve():
    def answer(request, body):
        if body.get("quantity", 0) < 1:
            kind, reply = "rpc.error", {"code": "no_quantity", "message": "how many?"}
        else:
            kind, reply = "quote.offered", {"total_cents": 7 * body["quantity"], "server": "pika"}
        channel.basic_publish("", request.reply_to, json.dumps(reply), pika.BasicProperties(
            correlation_id=request.correlation_id, type=kind, content_type="application/json"))

    channel.queue_declare("rpc_queue", durable=True, arguments=QUORUM)
    consume("rpc_queue", answer)


def schedule():
    for line in publish_lines("scheduler", "orders", headers={"x-delay": 100}):
        show(id=line["id"], type=line["type"])


ROLES = {role.__name__: role for role in (send, receive, publish, subscribe, call, serve, schedule)}
ROLES[sys.argv[1]]()
connection.close()
