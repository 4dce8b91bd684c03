// The grpc-go peer. Its goroutines are kept from request to request, because growing a fresh stack
// is a large part of a call's cost. It has no limits or metrics.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"sync"

	"google.golang.org/grpc"
)

var (
	target     = flag.String("targets", "", "the backend's address")
	pages      = flag.Int("pages", 64, "requests in flight")
	calls      = flag.Int("calls", 5, "calls in a request")
	replyBytes = flag.Int("reply_bytes", 100, "payload of a reply")
)

type job struct {
	deadline context.Context
	request  *Request
	reply    **Reply
	pending  *sync.WaitGroup
}

func work(backend BenchClient, jobs chan job) {
	for job := range jobs {
		reply, err := backend.Get(job.deadline, job.request)
		must(err)
		payload := reply.Payload
		if reply.Id != job.request.Id || len(payload) != *replyBytes ||
			(len(payload) > 0 && (payload[0] != 'r' || payload[len(payload)-1] != 'r')) {
			log.Fatal("wrong reply to request ", job.request.Id)
		}
		*job.reply = reply
		job.pending.Done()
	}
}

type midtier struct {
	UnimplementedBenchServer
	jobs chan job
}

func (m *midtier) Get(deadline context.Context, request *Request) (*Reply, error) {
	replies := make([]*Reply, *calls)
	var pending sync.WaitGroup
	pending.Add(*calls)
	for i := range replies {
		m.jobs <- job{deadline, request, &replies[i], &pending}
	}
	pending.Wait()
	return replies[0], nil
}

func main() {
	flag.Parse()
	backend := NewBenchClient(dial(*target, grpc.WithInsecure()))
	jobs := make(chan job, *pages**calls)
	for i := 0; i < cap(jobs); i++ {
		go work(backend, jobs)
	}
	server := grpc.NewServer(grpc.NumStreamWorkers(uint32(2**pages)),
		grpc.InitialWindowSize(4<<20), grpc.InitialConnWindowSize(1<<30),
		grpc.ReadBufferSize(256<<10), grpc.WriteBufferSize(256<<10))
	RegisterBenchServer(server, &midtier{jobs: jobs})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	fmt.Println("listening on", listener.Addr())
	must(server.Serve(listener))
}
