// A static Go program: "serve ADDRESS", "clocks COUNT", or "stress", which loads its own server
// while the collector runs and goroutines that never yield are preempted.
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

func page(writer http.ResponseWriter, _ *http.Request) {
	io.WriteString(writer, strings.Repeat("x", 1024))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func recovered() (message any) {
	defer func() { message = recover() }()
	var nowhere *int
	return *nowhere
}

func stress() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go http.Serve(listener, http.HandlerFunc(page))
	go func() {
		for {
		}
	}()
	var bytes atomic.Int64
	var clients sync.WaitGroup
	for client := 0; client < 8; client++ {
		clients.Add(1)
		go func() {
			defer clients.Done()
			var kept [][]byte
			for request := 0; request < 200; request++ {
				reply := must(http.Get("http://" + listener.Addr().String()))
				bytes.Add(int64(len(must(io.ReadAll(reply.Body)))))
				reply.Body.Close()
				kept = append(kept, make([]byte, 32<<10))
				if request%50 == 0 {
					runtime.GC()
				}
			}
			runtime.KeepAlive(kept)
		}()
	}
	clients.Wait()
	fmt.Println(bytes.Load(), recovered(), must(os.Executable()))
	fmt.Print(string(must(exec.Command("echo", "from a child").Output())))
}

func main() {
	switch os.Args[1] {
	case "serve":
		panic(http.ListenAndServe(os.Args[2], http.HandlerFunc(page)))
	case "clocks":
		start := time.Now()
		for left := must(strconv.Atoi(os.Args[2])); left > 0; left-- {
			_ = time.Since(start)
		}
	case "stress":
		stress()
	}
}
