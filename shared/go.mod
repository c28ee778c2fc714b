module example.com/warren/shared

go 1.26
