// go_client cases ADDRESS [CA_FILE] runs the interop cases, and go_client restart SERVER [CERTIFICATES]
// a rolling restart. It exits with 1 at the first thing that is wrong.
package main

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"reflect"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/encoding/gzip"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

const (
	largeRequest, largeReply    = 271828, 314159
	echoedHeader, echoedTrailer = "x-grpc-test-echo-initial", "x-grpc-test-echo-trailing-bin"
)

var requestSizes, replySizes = []int{27182, 8, 1828, 45904}, []int32{31415, 9, 2653, 58979}

func expect(got, want any) {
	if !reflect.DeepEqual(got, want) {
		log.Output(2, fmt.Sprintf("got %v, want %v", got, want))
		os.Exit(1)
	}
}

func expectCode(err error, want codes.Code) {
	if status.Code(err) != want {
		log.Panicf("got %v, want %v", err, want)
	}
}

func must[T any](value T, err error) T {
	expectCode(err, codes.OK)
	return value
}

func errorOf[T any](_ T, err error) error { return err }

func atOnce(count int, run func()) {
	var running sync.WaitGroup
	for i := 0; i < count; i++ {
		running.Add(1)
		go func() { defer running.Done(); run() }()
	}
	running.Wait()
}

func zeros(size int) *Payload { return &Payload{Body: make([]byte, size)} }

func asking(sizes ...int32) *StreamingOutputCallRequest {
	request := &StreamingOutputCallRequest{}
	for _, size := range sizes {
		request.ResponseParameters = append(request.ResponseParameters, &ResponseParameters{Size: size})
	}
	return request
}

// The state of one case.
type peer struct {
	TestServiceClient
	connection *grpc.ClientConn
	ctx        context.Context
	cancel     context.CancelFunc
}

func (p peer) largeUnary(options ...grpc.CallOption) {
	request := &SimpleRequest{ResponseSize: largeReply, Payload: zeros(largeRequest)}
	expect(bytes.Equal(must(p.UnaryCall(p.ctx, request, options...)).Payload.Body, zeros(largeReply).Body), true)
}

func (p peer) duplex() TestService_FullDuplexCallClient { return must(p.FullDuplexCall(p.ctx)) }

func exchange(stream TestService_FullDuplexCallClient, requestSize int, replySize int32) {
	request := asking(replySize)
	request.Payload = zeros(requestSize)
	expect(stream.Send(request), nil)
	expect(len(must(stream.Recv()).Payload.Body), int(replySize))
}

func finish(stream TestService_FullDuplexCallClient) {
	expect(stream.CloseSend(), nil)
	expect(errorOf(stream.Recv()), io.EOF)
}

func expectStatus(err error, asked *EchoStatus) {
	expectCode(err, codes.Code(asked.Code))
	expect(status.Convert(err).Message(), asked.Message)
}

var cases = map[string]func(peer){
	"empty_unary": func(p peer) { must(p.EmptyCall(p.ctx, &Empty{})) },
	"large_unary": func(p peer) { p.largeUnary() },
	"client_compressed_unary": func(p peer) {
		request := &SimpleRequest{ExpectCompressed: &BoolValue{Value: true}, Payload: zeros(largeRequest)}
		expectCode(errorOf(p.UnaryCall(p.ctx, request)), codes.InvalidArgument)
		must(p.UnaryCall(p.ctx, request, grpc.UseCompressor(gzip.Name)))
		p.largeUnary(grpc.UseCompressor(gzip.Name))
	},
	"client_streaming": func(p peer) {
		stream := must(p.StreamingInputCall(p.ctx))
		for _, size := range requestSizes {
			expect(stream.Send(&StreamingInputCallRequest{Payload: zeros(size)}), nil)
		}
		expect(must(stream.CloseAndRecv()).AggregatedPayloadSize, int32(74922))
	},
	"server_streaming": func(p peer) {
		stream := must(p.StreamingOutputCall(p.ctx, asking(replySizes...)))
		for _, size := range replySizes {
			expect(len(must(stream.Recv()).Payload.Body), int(size))
		}
		expect(errorOf(stream.Recv()), io.EOF)
	},
	"ping_pong": func(p peer) {
		stream := p.duplex()
		for i := range requestSizes {
			exchange(stream, requestSizes[i], replySizes[i])
		}
		finish(stream)
	},
	"empty_stream": func(p peer) { finish(p.duplex()) },
	"custom_metadata": func(p peer) {
		p.ctx = metadata.AppendToOutgoingContext(p.ctx,
			echoedHeader, "test_initial_metadata_value", echoedTrailer, "\xab\xab\xab")
		check := func(header, trailer metadata.MD) {
			expect(header[echoedHeader], []string{"test_initial_metadata_value"})
			expect(trailer[echoedTrailer], []string{"\xab\xab\xab"})
		}
		var header, trailer metadata.MD
		p.largeUnary(grpc.Header(&header), grpc.Trailer(&trailer))
		check(header, trailer)
		stream := p.duplex()
		exchange(stream, largeRequest, largeReply)
		finish(stream)
		check(must(stream.Header()), stream.Trailer())
	},
	"status_code_and_message": func(p peer) {
		asked := &EchoStatus{Code: 2, Message: "test status message"}
		expectStatus(errorOf(p.UnaryCall(p.ctx, &SimpleRequest{ResponseStatus: asked})), asked)
		stream := p.duplex()
		expect(stream.Send(&StreamingOutputCallRequest{ResponseStatus: asked}), nil)
		expect(stream.CloseSend(), nil)
		expectStatus(errorOf(stream.Recv()), asked)
	},
	"special_status_message": func(p peer) {
		asked := &EchoStatus{Code: 2, Message: "\t\ntest with whitespace\r\nand Unicode BMP ☺ and non-BMP 😈\t\n"}
		expectStatus(errorOf(p.UnaryCall(p.ctx, &SimpleRequest{ResponseStatus: asked})), asked)
	},
	"unimplemented_method": func(p peer) {
		expectCode(errorOf(p.UnimplementedCall(p.ctx, &Empty{})), codes.Unimplemented)
	},
	"unimplemented_service": func(p peer) {
		client := NewUnimplementedServiceClient(p.connection)
		expectCode(errorOf(client.UnimplementedCall(p.ctx, &Empty{})), codes.Unimplemented)
	},
	"cancel_after_begin": func(p peer) {
		stream := must(p.StreamingInputCall(p.ctx))
		p.cancel()
		expectCode(stream.RecvMsg(&StreamingInputCallResponse{}), codes.Canceled)
	},
	"cancel_after_first_response": func(p peer) {
		stream := p.duplex()
		exchange(stream, requestSizes[0], replySizes[0])
		p.cancel()
		expectCode(errorOf(stream.Recv()), codes.Canceled)
	},
	"timeout_on_sleeping_server": func(p peer) {
		ctx, cancel := context.WithTimeout(p.ctx, time.Millisecond)
		defer cancel()
		stream, err := p.FullDuplexCall(ctx)
		if err == nil {
			_ = stream.Send(&StreamingOutputCallRequest{Payload: zeros(requestSizes[0])})
			err = errorOf(stream.Recv())
		}
		expectCode(err, codes.DeadlineExceeded)
	},
	"concurrent_large_unary": func(p peer) { atOnce(20, func() { p.largeUnary() }) },

	// The rest are not among the official cases.
	"unimplemented_stream_that_stays_open": func(p peer) {
		stream := must(p.HalfDuplexCall(p.ctx))
		_ = stream.Send(asking(1))
		expectCode(errorOf(stream.Recv()), codes.Unimplemented)
	},
	"status_while_the_caller_still_sends": func(p peer) {
		stream := p.duplex()
		exchange(stream, 1, 1)
		asked := &EchoStatus{Code: 9, Message: "enough"}
		expect(stream.Send(&StreamingOutputCallRequest{ResponseStatus: asked}), nil)
		expectStatus(errorOf(stream.Recv()), asked)
	},
	"rich_status": func(p peer) {
		request := &SimpleRequest{ResponseStatus: &EchoStatus{Code: 5, Message: "no"}, Payload: zeros(3)}
		err := errorOf(p.UnaryCall(p.ctx, request))
		expectStatus(err, request.ResponseStatus)
		expect(status.Convert(err).Details()[0].(*Payload).Body, request.Payload.Body)
	},
	"oversized_message_fails_alone": func(p peer) {
		bystander := p.duplex()
		exchange(bystander, 1, 1)
		request := &SimpleRequest{Payload: zeros(2 << 20)}
		expectCode(errorOf(p.UnaryCall(p.ctx, request)), codes.ResourceExhausted)
		expectCode(errorOf(p.UnaryCall(p.ctx, request, grpc.UseCompressor(gzip.Name))), codes.ResourceExhausted)
		stream := p.duplex()
		_ = stream.Send(&StreamingOutputCallRequest{Payload: request.Payload})
		expectCode(errorOf(stream.Recv()), codes.ResourceExhausted)
		finish(bystander)
	},
	"unread_stream_holds_up_no_other": func(p peer) {
		sizes := make([]int32, 60) // More than the widest window of grpc-go.
		for i := range sizes {
			sizes[i] = largeReply
		}
		unread := must(p.StreamingOutputCall(p.ctx, asking(sizes...)))
		must(unread.Recv())
		p.largeUnary()
		for range sizes[1:] {
			must(unread.Recv())
		}
		expect(errorOf(unread.Recv()), io.EOF)
	},
	"many_cancelled_calls_are_no_flood": func(p peer) {
		bystander := p.duplex()
		exchange(bystander, 1, 1)
		// By itself, nghttp2 would allow 1,000.
		atOnce(10, func() {
			for i := 0; i < 120; i++ {
				ctx, cancel := context.WithCancel(p.ctx)
				exchange(must(p.FullDuplexCall(ctx)), 1, 1)
				cancel()
			}
		})
		finish(bystander)
	},
	"health": func(p peer) {
		client := health.NewHealthClient(p.connection)
		request := &health.HealthCheckRequest{Service: "grpc.testing.TestService"}
		expect(must(client.Check(p.ctx, request)).Status, health.HealthCheckResponse_SERVING)
		expect(must(must(client.Watch(p.ctx, request)).Recv()).Status, health.HealthCheckResponse_SERVING)
		expectCode(errorOf(client.Check(p.ctx, &health.HealthCheckRequest{Service: "no"})), codes.NotFound)
	},
}

func security(caFile string) grpc.DialOption {
	if caFile == "" {
		return grpc.WithInsecure()
	}
	return grpc.WithTransportCredentials(must(credentials.NewClientTLSFromFile(caFile, "localhost")))
}

func runCases(address, caFile string) {
	connection := must(grpc.Dial(address, security(caFile)))
	for name, run := range cases {
		log.SetPrefix(name + ": ")
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		run(peer{NewTestServiceClient(connection), connection, ctx, cancel})
		cancel()
		fmt.Println("passed", name)
	}
}

func main() {
	log.SetFlags(log.Lshortfile)
	arguments := append(os.Args, "")
	map[string]func(string, string){"cases": runCases, "restart": rollingRestart}[arguments[1]](arguments[2], arguments[3])
}
