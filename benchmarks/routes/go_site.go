// The benchmark's JSON endpoint from net/http, grpc-go and protojson. The replies are joined by hand
// in a pooled buffer, so that no JSON is parsed or copied twice.
package main

import (
	"bytes"
	"context"
	"flag"
	"net/http"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/encoding/protojson"
)

var (
	backend = flag.String("backend", "", "the responder's address")

	client  BenchClient
	payload = bytes.Repeat([]byte("q"), 100)
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	keys    = [...]string{`{"a":`, `,"b":`, `,"c":`, `,"d":`, `,"e":`}
	printer = protojson.MarshalOptions{EmitUnpopulated: true, AllowPartial: true}
)

func merged(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 10*time.Second)
	defer cancel()
	var replies [len(keys)]*Reply
	var group sync.WaitGroup
	group.Add(len(replies))
	for i := range replies {
		go func(i int) {
			replies[i], _ = client.Get(ctx, &Request{Id: uint32(i + 1), Payload: payload})
			group.Done()
		}(i)
	}
	group.Wait()

	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	for i, reply := range replies {
		text, err := printer.Marshal(reply)
		if err != nil || reply.GetId() != uint32(i+1) {
			panic(http.ErrAbortHandler)
		}
		body.WriteString(keys[i])
		body.Write(text)
	}
	body.WriteByte('}')
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	w.Write(body.Bytes())
}

func main() {
	flag.Parse()
	connection := dial(*backend, grpc.WithInsecure())
	client = NewBenchClient(connection)
	http.HandleFunc("/merged", merged)
	serve()
}
