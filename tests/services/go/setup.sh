go build -o server server.go
