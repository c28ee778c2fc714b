module example.com/warren/integration

go 1.26

replace (
	example.com/warren/integration/brokertest => ./brokertest
	example.com/warren/shared => ../shared
)
