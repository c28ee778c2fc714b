module example.com/warren/pubsub-publisher

go 1.26.0

require (
	example.com/warren/shared v0.0.0
	github.com/rabbitmq/amqp091-go v1.17.0
)

require (
	github.com/kelseyhightower/envconfig v1.4.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/text v0.45.0 // indirect
)

replace example.com/warren/shared => ../shared
