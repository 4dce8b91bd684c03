// What http_interop_test.cc asks of every server, on Go's net/http.
package main

import (
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"strings"
)

func writeLong(w io.Writer) {
	io.WriteString(w, `"`)
	for i := 0; i < 300; i++ {
		io.WriteString(w, strings.Repeat("x", 10000))
	}
	io.WriteString(w, `"`)
}

func serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	switch r.URL.Path {
	case "/v1/long":
		writeLong(w)
	case "/v1/gzip":
		w.Header().Set("Content-Encoding", "gzip")
		compressed := gzip.NewWriter(w)
		writeLong(compressed)
		compressed.Close()
	case "/v1/empty":
		w.WriteHeader(204)
	case "/v1/missing":
		w.WriteHeader(404)
		io.WriteString(w, `"no such thing"`)
	case "/v1/hints":
		w.WriteHeader(103)
		io.WriteString(w, `"after hints"`)
	case "/v1/cut":
		io.WriteString(w, "12")
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	case "/v1/hang":
		<-r.Context().Done()
	default:
		body, _ := io.ReadAll(r.Body)
		version := r.Header.Get("X-Version")
		if version == "" {
			version = r.Proto
		}
		json.NewEncoder(w).Encode(map[string]string{"method": r.Method, "target": r.RequestURI,
			"body": string(body), "version": version, "token": r.Header.Get("Authorization")})
	}
}

func main() {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("listening on", listener.Addr())
	server := http.Server{Handler: http.HandlerFunc(serve)}
	if len(os.Args) > 1 {
		log.Fatal(server.ServeTLS(listener, os.Args[1]+"/server.pem", os.Args[1]+"/server.key"))
	}
	log.Fatal(server.Serve(listener))
}
