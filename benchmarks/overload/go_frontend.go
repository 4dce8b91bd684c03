// The overload benchmark's pages from net/http and grpc-go. Neither sheds load. The page does check
// before its work whether its client has left.
package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"time"

	"google.golang.org/grpc"
)

var (
	backend = flag.String("backend", "", "the responder's address")
	calls   = flag.Int("calls", 5, "calls that a page waits for before its work")
	waitMs  = flag.Int("wait_ms", 0, "how much longer it waits, as for a slow backend")
	steps   = flag.Int("steps", 0, "how much work a page does")
)

func work(steps int) uint64 {
	state := uint64(1)
	for i := 0; i < steps; i++ {
		state ^= state << 13
		state ^= state >> 7
		state ^= state << 17
	}
	return state
}

func allReply(ctx context.Context, client BenchClient) bool {
	right := make(chan bool, *calls)
	for id := uint32(1); id <= uint32(*calls); id++ {
		go func(id uint32) {
			reply, _ := client.Get(ctx, &Request{Id: id, Payload: []byte("q")})
			right <- reply.GetId() == id
		}(id)
	}
	for i := 0; i < *calls; i++ {
		if !<-right {
			return false
		}
	}
	return true
}

func main() {
	flag.Parse()
	connection, err := grpc.Dial(*backend, grpc.WithInsecure())
	must(err)
	client := NewBenchClient(connection)
	http.HandleFunc("/page", func(w http.ResponseWriter, r *http.Request) {
		replied := allReply(r.Context(), client)
		time.Sleep(time.Duration(*waitMs) * time.Millisecond)
		if !replied || r.Context().Err() != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		fmt.Fprintf(w, "<p>%d</p>", work(*steps))
	})
	http.HandleFunc("/cheap", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "<p>cheap</p>")
	})
	http.HandleFunc("/hung", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-time.After(10 * time.Second):
		case <-r.Context().Done():
		}
	})
	serve()
}
