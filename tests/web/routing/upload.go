// Usage: upload URL NAME. Posts a note and a file called NAME, plain and then gzipped, and prints
// the answers.
package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"mime/multipart"
	"net/http"
	"os"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var plain, gzipped bytes.Buffer
	form := multipart.NewWriter(&plain)
	check(form.WriteField("note", "café"))
	file, err := form.CreateFormFile("file", os.Args[2])
	check(err)
	io.WriteString(file, "bytes")
	check(form.Close())

	compressor := gzip.NewWriter(&gzipped)
	compressor.Write(plain.Bytes())
	check(compressor.Close())

	post := func(coding string, body io.Reader) {
		request, err := http.NewRequest("POST", os.Args[1], body)
		check(err)
		request.Header.Set("Content-Type", form.FormDataContentType())
		request.Header.Set("Content-Encoding", coding)
		response, err := http.DefaultClient.Do(request)
		check(err)
		defer response.Body.Close()
		io.Copy(os.Stdout, response.Body)
	}
	post("identity", &plain)
	post("gzip", &gzipped)
}
