// The net/http peer. It decodes into reused structs with encoding/json, which is faster than
// protojson, and calls the transport directly, which spares it the client's redirect logic.
package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	target       = flag.String("targets", "", "the server's address")
	certificates = flag.String("certificates", "", "a folder from make_certificate.sh")
	pages        = flag.Int("pages", 64, "pages in flight")
	calls        = flag.Int("calls", 5, "calls in a page")
	seconds      = flag.Float64("seconds", 1, "length of the measured run")

	transport = &http.Transport{MaxIdleConnsPerHost: 10000, ForceAttemptHTTP2: true}
	base      string
	lastID    atomic.Int64
)

type item struct {
	Number int64
	Title  string
	Author struct {
		Name string
		ID   int64
	}
	Tags  []string
	Price float64
}

// Makes one call of each page, so that its stack, buffer and struct are grown only once.
func caller(starts <-chan context.Context, pending *sync.WaitGroup) {
	var body bytes.Buffer
	var reply item
	for deadline := range starts {
		id := lastID.Add(1)
		request, _ := http.NewRequestWithContext(deadline, "GET", base+strconv.FormatInt(id, 10), nil)
		response, err := transport.RoundTrip(request)
		if err != nil {
			log.Fatal(err)
		}
		body.Reset()
		_, err = body.ReadFrom(response.Body)
		response.Body.Close()
		if err != nil || response.StatusCode != 200 || json.Unmarshal(body.Bytes(), &reply) != nil ||
			reply.Number != id || reply.Author.Name != "An Author" || len(reply.Tags) != 2 ||
			reply.Price != 9.5 {
			log.Fatal("wrong reply to request ", id)
		}
		pending.Done()
	}
}

func fetchPages(end time.Time, lanes *sync.WaitGroup) {
	defer lanes.Done()
	var pending sync.WaitGroup
	starts := make(chan context.Context, *calls)
	defer close(starts)
	for i := 0; i < *calls; i++ {
		go caller(starts, &pending)
	}
	for time.Now().Before(end) {
		deadline, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		pending.Add(*calls)
		for i := 0; i < *calls; i++ {
			starts <- deadline
		}
		pending.Wait()
		cancel()
	}
}

// Returns the calls made, and their CPU time in microseconds.
func run(seconds float64) (float64, float64) {
	cpu := func() int64 {
		var usage syscall.Rusage
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
		return usage.Utime.Nano() + usage.Stime.Nano()
	}
	firstID, cpuStart := lastID.Load(), cpu()
	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	var lanes sync.WaitGroup
	lanes.Add(*pages)
	for i := 0; i < *pages; i++ {
		go fetchPages(end, &lanes)
	}
	lanes.Wait()
	return float64(lastID.Load() - firstID), float64(cpu()-cpuStart) / 1e3
}

func main() {
	flag.Parse()
	base = "http://" + *target + "/items/"
	if *certificates != "" {
		base = "https://" + *target + "/items/"
		roots := x509.NewCertPool()
		pem, _ := os.ReadFile(*certificates + "/ca.pem")
		roots.AppendCertsFromPEM(pem)
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	run(*seconds / 3)
	count, cpu := run(*seconds)
	fmt.Printf(`{"cpu_us": %f, "per_second": %f}`+"\n", cpu/count, count / *seconds)
}
