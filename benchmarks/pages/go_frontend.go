// The benchmark's pages from net/http and grpc-go. The five-call page is written for speed, by hand
// into pooled buffers; with --stream it does not compress. The table is html/template's.
package main

import (
	"bufio"
	"bytes"
	"context"
	"flag"
	"html"
	"html/template"
	"net/http"
	"os"
	"path"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"
	"google.golang.org/grpc"
)

var (
	backend   = flag.String("backends", "", "the responder's address")
	shellFile = flag.String("shell", "", "a file with the top of the page")
	calls     = flag.Int("calls", 5, "calls in a page")
	stream    = flag.Bool("stream", true, "send the top of the page before the replies have come")
	rowCount  = flag.Int("rows", 10000, "rows of /table, each with two holes")

	client  BenchClient
	shell   []byte
	payload = bytes.Repeat([]byte("q"), 100)
	buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	zippers = sync.Pool{New: func() any {
		zipper, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed)
		return zipper
	}}
	table = template.Must(template.New("").Parse(
		"<table>{{range .}}<tr><td>{{.Name}}</td><td>{{.Note}}</td></tr>{{end}}</table>"))
)

type row struct{ Name, Note string }

func callAll(parent context.Context) []*Reply {
	ctx, cancel := context.WithTimeout(parent, 10*time.Second)
	defer cancel()
	replies := make([]*Reply, *calls)
	var group sync.WaitGroup
	group.Add(len(replies))
	for i := range replies {
		go func(i int) {
			replies[i], _ = client.Get(ctx, &Request{Id: uint32(i + 1), Payload: payload})
			group.Done()
		}(i)
	}
	group.Wait()
	return replies
}

func profile(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	body := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(body)
	body.Reset()
	body.Write(shell)
	body.WriteString("<h1>" + html.EscapeString(path.Base(r.URL.Path)) + "</h1>")
	if *stream {
		w.Write(body.Bytes())
		w.(http.Flusher).Flush()
		body.Reset()
	}
	for i, reply := range callAll(r.Context()) {
		if reply.GetId() != uint32(i+1) {
			panic(http.ErrAbortHandler)
		}
		body.WriteString("<section><h2>Part ")
		body.WriteString(strconv.Itoa(i + 1))
		body.WriteString("</h2><p>")
		body.WriteString(html.EscapeString(string(reply.Payload)))
		body.WriteString("</p></section>")
	}
	body.WriteString("</main>")

	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		zipped, zipper := buffers.Get().(*bytes.Buffer), zippers.Get().(*gzip.Writer)
		defer buffers.Put(zipped)
		zipped.Reset()
		zipper.Reset(zipped)
		zipper.Write(body.Bytes())
		zipper.Close()
		zippers.Put(zipper)
		body = zipped
		w.Header().Set("Content-Encoding", "gzip")
	}
	if !*stream {
		w.Header().Set("Content-Length", strconv.Itoa(body.Len()))
	}
	w.Write(body.Bytes())
}

func main() {
	flag.Parse()
	connection := dial(*backend, grpc.WithInsecure())
	client = NewBenchClient(connection)
	var err error
	shell, err = os.ReadFile(*shellFile)
	must(err)
	rows := make([]row, *rowCount)
	for i := range rows {
		rows[i] = row{"Customer number " + strconv.Itoa(i), `Said: "fish & chips" twice, and left a tip`}
	}

	http.HandleFunc("/users/", profile)
	http.HandleFunc("/table", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		out := bufio.NewWriterSize(w, 256<<10)
		table.Execute(out, rows)
		out.Flush()
	})
	serve()
}
