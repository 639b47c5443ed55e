// Package extproc is toolpin's Envoy adapter: a gRPC external processor that
// translates Envoy's body modes to and from an exchange.
//
// Envoy reads a stream that ends with OK as leave to forward, even when it fails
// closed. So only a finished exchange ends that way, and all else ends with an error.
package extproc

import (
	"log/slog"
	"math"
	"net"
	"runtime"
	"sync/atomic"
	"time"

	extprocv3 "github.com/envoyproxy/go-control-plane/envoy/service/ext_proc/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"

	"toolpin/internal/exchange"
)

// Server serves ext_proc and gRPC health.
type Server struct {
	exchanges *exchange.Tracker
	peers     Peers
	log       *slog.Logger
	grpc      *grpc.Server
	health    *health.Server
	entrance  atomic.Pointer[entrance]
}

// New returns a server whose streams become exchanges of the tracker.
func New(exchanges *exchange.Tracker, peers Peers, log *slog.Logger) *Server {
	s := &Server{exchanges: exchanges, peers: peers, log: log, health: health.NewServer()}
	s.grpc = s.newGRPC()
	s.SetReady(true)
	return s
}

func (s *Server) newGRPC() *grpc.Server {
	options := []grpc.ServerOption{
		// Envoy's buffer bounds a message. A bound here would turn a clear refusal into a reset.
		grpc.MaxRecvMsgSize(math.MaxInt32),
		grpc.NumStreamWorkers(uint32(16 * runtime.GOMAXPROCS(0))), //nolint:gosec // A core count is small.
		grpc.StaticStreamWindowSize(1 << 20),
		grpc.StaticConnWindowSize(16 << 20),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
		grpc.WaitForHandlers(true),
		grpc.ForceServerCodecV2(newCodec()),
	}
	if s.peers.TLS != nil {
		options = append(options, grpc.Creds(loggedHandshakes{credentials.NewTLS(s.peers.TLS), s.log}))
	}
	server := grpc.NewServer(options...)
	service := extprocv3.ExternalProcessor_ServiceDesc
	process := service.Streams[0]
	process.Handler = func(_ any, stream grpc.ServerStream) error { return s.Process(stream) }
	service.Streams = []grpc.StreamDesc{process}
	server.RegisterService(&service, nil)
	grpc_health_v1.RegisterHealthServer(server, s.health)
	return server
}

// SetReady sets the answer to health checks. Streams are served either way.
func (s *Server) SetReady(ready bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if ready {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	s.health.SetServingStatus("", status)
	s.health.SetServingStatus(extprocv3.ExternalProcessor_ServiceDesc.ServiceName, status)
}

// Serve returns once the server is drained, or the listener fails.
func (s *Server) Serve(listener net.Listener) error {
	entrance := openEntrance(listener)
	s.entrance.Store(entrance)
	return s.grpc.Serve(entrance.listener())
}
