package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"os"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	_ "google.golang.org/grpc/encoding/gzip" // A reply is compressed when its request was.
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

type server struct{ UnimplementedTestServiceServer }

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func echoMetadata(call context.Context) {
	const header, trailer = "x-grpc-test-echo-initial", "x-grpc-test-echo-trailing-bin"
	sent, _ := metadata.FromIncomingContext(call)
	if values := sent[header]; values != nil {
		must(grpc.SetHeader(call, metadata.MD{header: values}))
	}
	if values := sent[trailer]; values != nil {
		must(grpc.SetTrailer(call, metadata.MD{trailer: values}))
	}
}

func asError(asked *EchoStatus) error {
	return status.Error(codes.Code(asked.GetCode()), asked.GetMessage())
}

func zeros(size int32) *Payload { return &Payload{Body: make([]byte, size)} }

func answer(request *StreamingOutputCallRequest, stream grpc.ServerStream) error {
	for _, parameters := range request.ResponseParameters {
		reply := &StreamingOutputCallResponse{Payload: zeros(parameters.Size)}
		if err := stream.SendMsg(reply); err != nil {
			return err
		}
	}
	return asError(request.ResponseStatus)
}

func (server) EmptyCall(context.Context, *Empty) (*Empty, error) { return &Empty{}, nil }

func (server) UnaryCall(call context.Context, request *SimpleRequest) (*SimpleResponse, error) {
	echoMetadata(call)
	return &SimpleResponse{Payload: zeros(request.ResponseSize)}, asError(request.ResponseStatus)
}

func (server) StreamingOutputCall(request *StreamingOutputCallRequest,
	stream TestService_StreamingOutputCallServer) error {
	return answer(request, stream)
}

func (server) StreamingInputCall(stream TestService_StreamingInputCallServer) error {
	for total := 0; ; {
		request, err := stream.Recv()
		if err == io.EOF {
			return stream.SendAndClose(&StreamingInputCallResponse{AggregatedPayloadSize: int32(total)})
		}
		if err != nil {
			return err
		}
		total += len(request.Payload.GetBody())
	}
}

func (server) FullDuplexCall(stream TestService_FullDuplexCallServer) error {
	echoMetadata(stream.Context())
	for {
		request, err := stream.Recv()
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = answer(request, stream)
		}
		if err != nil {
			return err
		}
	}
}

func main() {
	var options []grpc.ServerOption
	if len(os.Args) > 1 {
		tls, err := credentials.NewServerTLSFromFile(os.Args[1]+"/server.pem", os.Args[1]+"/server.key")
		must(err)
		options = append(options, grpc.Creds(tls))
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(err)
	host := grpc.NewServer(options...)
	RegisterTestServiceServer(host, server{})
	fmt.Println("listening on", listener.Addr())
	must(host.Serve(listener))
}
