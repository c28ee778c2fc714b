module example.com/warren/shared

go 1.26.0

require (
	github.com/kelseyhightower/envconfig v1.4.0
	github.com/rabbitmq/amqp091-go v1.17.0
	golang.org/x/sync v0.25.0
	golang.org/x/text v0.45.0
)
