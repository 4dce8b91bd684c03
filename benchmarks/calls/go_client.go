// The grpc-go peer. It takes the flags of workload.cc and measures itself as meter.cc does.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"os"
	"sort"
	"strings"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
)

var (
	targets      = flag.String("targets", "", "the servers' addresses")
	certificates = flag.String("certificates", "", "a folder from make_certificate.sh")
	pages        = flag.Int("pages", 64, "pages in flight")
	calls        = flag.Int("calls", 5, "calls in a page")
	requestBytes = flag.Int("request_bytes", 100, "payload of a request")
	replyBytes   = flag.Int("reply_bytes", 100, "payload of a reply")
	items        = flag.Int("items", 0, "nested messages in a reply")
	messages     = flag.Int("messages", 0, "replies in a server stream; 0 for unary calls")
	seconds      = flag.Float64("seconds", 1, "length of the measured run")
	_            = flag.Bool("threads", false, "ignored: goroutines are Go's ordinary threads")
)

// Fixed large windows and buffers spare it the pings that size them, and some system calls.
func connect(target string) BenchClient {
	security := grpc.WithInsecure()
	if *certificates != "" {
		roots, err := credentials.NewClientTLSFromFile(*certificates+"/ca.pem", "")
		must(err)
		security = grpc.WithTransportCredentials(roots)
	}
	connection := dial(target, security,
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)))
	return NewBenchClient(connection)
}

func check(reply *Reply, id uint32) {
	payload := reply.Payload
	if reply.Id != id || len(payload) != *replyBytes || len(reply.Items) != *items ||
		(len(payload) > 0 && (payload[0] != 'r' || payload[len(payload)-1] != 'r')) ||
		(*items > 0 && reply.Items[*items-1].Number != int64(*items)) {
		log.Fatal("wrong reply to request ", id)
	}
}

func call(deadline context.Context, client BenchClient, request *Request) {
	if *messages == 0 {
		reply, err := client.Get(deadline, request)
		must(err)
		check(reply, request.Id)
		return
	}
	stream, err := client.Watch(deadline, request)
	must(err)
	var reply Reply
	for i := 0; i < *messages; i++ {
		must(stream.RecvMsg(&reply))
		check(&reply, request.Id)
	}
	if err := stream.RecvMsg(&reply); err != io.EOF {
		log.Fatal("a stream did not end: ", err)
	}
}

// Fetches pages until the end, and returns their latencies. Each call keeps its goroutine from
// page to page, because growing a fresh stack is a large part of a call's cost.
func lane(clients []BenchClient, id uint32, payload []byte, end time.Time) (latencies []float64) {
	var pending sync.WaitGroup
	starts := make([]chan context.Context, *calls)
	requests := make([]Request, *calls)
	for i := range starts {
		starts[i] = make(chan context.Context, 1)
		defer close(starts[i])
		requests[i].Payload = payload
		go func(i int) {
			for deadline := range starts[i] {
				call(deadline, clients[i%len(clients)], &requests[i])
				pending.Done()
			}
		}(i)
	}
	for start := time.Now(); latencies == nil || start.Before(end); start = time.Now() {
		deadline, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		pending.Add(*calls)
		for i := range starts {
			id += 2
			requests[i].Id = id
			starts[i] <- deadline
		}
		pending.Wait()
		cancel()
		latencies = append(latencies, time.Since(start).Seconds()*1e6)
	}
	return latencies
}

func run(clients []BenchClient, seconds float64) (latencies []float64) {
	end := time.Now().Add(time.Duration(seconds * float64(time.Second)))
	payload := bytes.Repeat([]byte{'q'}, *requestBytes)
	results := make(chan []float64)
	for i := 0; i < *pages; i++ {
		go func(id uint32) { results <- lane(clients, id, payload, end) }(uint32(i)<<16 + 1)
	}
	for i := 0; i < *pages; i++ {
		latencies = append(latencies, <-results...)
	}
	return latencies
}

func cpuMicroseconds() float64 {
	var usage syscall.Rusage
	must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e3
}

func peakMemoryMB() (size float64) {
	status, err := os.ReadFile("/proc/self/status")
	must(err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(rest, &size)
	must(err)
	return size / 1024
}

func main() {
	flag.Parse()
	var clients []BenchClient
	for _, target := range strings.Split(*targets, ",") {
		clients = append(clients, connect(target))
	}
	run(clients, *seconds/3)
	start, cpuStart := time.Now(), cpuMicroseconds()
	latencies := run(clients, *seconds)
	elapsed, cpu := time.Since(start), cpuMicroseconds()-cpuStart

	sort.Float64s(latencies)
	operations := float64(len(latencies)**calls) * math.Max(float64(*messages), 1)
	fmt.Printf(`{"cpu_us": %f, "per_second": %f, "page_p50_us": %f, "page_p99_us": %f, "memory_mb": %f}`+"\n",
		cpu/operations, operations/elapsed.Seconds(), latencies[len(latencies)/2],
		latencies[len(latencies)*99/100], peakMemoryMB())
}
