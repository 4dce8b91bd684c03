package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
)

type replica struct {
	process *exec.Cmd
	address resolver.Address
}

func startReplica(server, certificates string) replica {
	process := exec.Command(server)
	if certificates != "" {
		process.Args = append(process.Args, certificates)
	}
	process.Stderr = os.Stderr
	process.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	output := must(process.StdoutPipe())
	expect(process.Start(), nil)
	line := strings.Fields(must(bufio.NewReader(output).ReadString('\n')))
	return replica{process, resolver.Address{Addr: line[len(line)-1]}}
}

// Replaces each of two replicas twice, under calls that have no retry policy. The client is told of
// a replica's end only afterwards, so it has nothing but GOAWAY to go by.
func rollingRestart(server, certificates string) {
	runtime.LockOSThread() // A replica is killed when the thread that started it ends.
	caFile := ""
	if certificates != "" {
		caFile = certificates + "/ca.pem"
	}
	replicas := []replica{startReplica(server, certificates), startReplica(server, certificates)}
	addresses := func() resolver.State {
		return resolver.State{Addresses: []resolver.Address{replicas[0].address, replicas[1].address}}
	}
	names := manual.NewBuilderWithScheme("replicas")
	names.InitialState(addresses())
	client := NewTestServiceClient(must(grpc.Dial("replicas:///localhost", security(caFile), grpc.WithResolvers(names),
		grpc.WithDefaultServiceConfig(`{"loadBalancingPolicy": "round_robin"}`))))
	ctx := context.Background()

	answerers := make(chan string)
	var stopped atomic.Bool
	var callers sync.WaitGroup
	for i := 0; i < 8; i++ {
		callers.Add(1)
		go func() {
			defer callers.Done()
			for !stopped.Load() {
				select {
				case answerers <- must(client.UnaryCall(ctx, &SimpleRequest{FillServerId: true})).ServerId:
				default:
				}
				// This one is mostly under way when the signal comes.
				slow := asking(1, 1)
				slow.ResponseParameters[1].IntervalUs = 5000
				stream := must(client.StreamingOutputCall(ctx, slow))
				must(stream.Recv())
				must(stream.Recv())
				expect(errorOf(stream.Recv()), io.EOF)
			}
		}()
	}

	for round := 0; round < 4; round++ {
		for _, each := range replicas {
			for <-answerers != strconv.Itoa(each.process.Process.Pid) {
			}
		}
		old := replicas[round%2].process
		expect(old.Process.Signal(syscall.SIGTERM), nil)
		expect(old.Wait(), nil)
		replicas[round%2] = startReplica(server, certificates)
		names.UpdateState(addresses())
	}
	stopped.Store(true)
	callers.Wait()
	fmt.Println("passed rolling_restart")
}
