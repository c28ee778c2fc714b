# Gives a Debian with RabbitMQ in it the user, paths, defaults and entrypoint of the official image.
ARG BASE
FROM $BASE
ARG BIN

ENV PATH=$BIN:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    HOME=/var/lib/rabbitmq LANG=C.UTF-8 LANGUAGE=C.UTF-8 LC_ALL=C.UTF-8

COPY prepare entrypoint /usr/local/bin/
RUN prepare

VOLUME /var/lib/rabbitmq
EXPOSE 4369 5671 5672 15691 15692 25672
ENTRYPOINT ["entrypoint"]
CMD ["rabbitmq-server"]
