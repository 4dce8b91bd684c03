// go_render TEMPLATE FOLDER SECONDS: see run. The template is parsed once, and writes to one buffer.
package main

import (
	"bytes"
	"fmt"
	"html/template"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/golang/protobuf/proto"
)

const shelvesOnAPage = 5

type listing struct {
	Query   string
	Shelves []*Shelf
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func readShelves(folder string) (shelves []*Shelf) {
	for {
		data, err := os.ReadFile(filepath.Join(folder, strconv.Itoa(len(shelves))))
		if err != nil {
			return shelves
		}
		shelf := &Shelf{}
		check(proto.Unmarshal(data, shelf))
		shelves = append(shelves, shelf)
	}
}

func cpuSeconds() float64 {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func main() {
	page := template.Must(template.ParseFiles(os.Args[1]))
	shelves := readShelves(os.Args[2])
	seconds, err := strconv.ParseFloat(os.Args[3], 64)
	check(err)

	var out bytes.Buffer
	pages := 0
	render := func() {
		first := pages * shelvesOnAPage % len(shelves)
		pages++
		out.Reset()
		check(page.Execute(&out, &listing{"green tea", shelves[first : first+shelvesOnAPage]}))
	}
	render()
	check(os.WriteFile(filepath.Join(os.Args[2], "page"), out.Bytes(), 0o600))
	start := cpuSeconds()
	for cpuSeconds()-start < seconds {
		for i := 0; i < 10; i++ {
			render()
		}
	}
	fmt.Printf("{\"cpu_us\": %f}\n", (cpuSeconds()-start)*1e6/float64(pages-1))
}
