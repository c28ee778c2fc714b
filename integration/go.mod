module example.com/warren/integration

go 1.26.0

replace (
	example.com/warren/integration/brokertest => ./brokertest
	example.com/warren/shared => ../shared
)

require (
	github.com/alecthomas/kong v1.17.0 // indirect
	github.com/rabbitmq/amqp091-go v1.17.0 // indirect
	golang.org/x/mod v0.43.0 // indirect
	golang.org/x/sync v0.25.0 // indirect
	golang.org/x/text v0.44.0 // indirect
)
