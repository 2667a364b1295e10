// Three functions make 60%, 30% and 10% of the writes. The compiler inlines `small`.
package main

import "os"

//go:noinline
func large(file *os.File) {
	for i := 0; i < 60; i++ {
		file.Write([]byte("x"))
	}
}

//go:noinline
func medium(file *os.File) {
	for i := 0; i < 30; i++ {
		file.Write([]byte("x"))
	}
}

func small(file *os.File, data []byte) {
	file.Write(data)
}

func main() {
	file := os.Stdout
	for round := 0; round < 100; round++ {
		large(file)
		medium(file)
		for i := 0; i < 10; i++ {
			small(file, []byte("x"))
		}
	}
}
