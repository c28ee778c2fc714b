# A broker for trying the programs: docker compose up --wait
# AMQP is on localhost:5672 and the management UI on http://localhost:15672 (guest, guest).
services:
  rabbitmq:
    image: rabbitmq:${RABBITMQ_VERSION:-4.2}-management
    # A node finds its data by its host name, so that must not change.
    hostname: rabbitmq
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - data:/var/lib/rabbitmq
    healthcheck:
      # Not a CLI tool: run as root this early, it would write an Erlang cookie that the node cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 5s
      retries: 24

volumes:
  data:
