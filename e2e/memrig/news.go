package memrig

import (
	"errors"
	"testing/synctest"
)

// ErrReset is the [rig.Reply.Err] of a stream that toolpin has reset for its client to open another.
var ErrReset = errors.New("the stream was reset")

// Duplex gives the response Envoy's full-duplex mode. Call it before the response begins.
func (x *Exchange) Duplex() *Exchange {
	x.SetDuplex()
	x.duplex = true
	return x
}

// Hear returns what toolpin sends of its own at present, with no chunk from the server.
func (x *Exchange) Hear() (news string) {
	defer synctest.Wait()
	switch {
	case x.closed || !x.HasNews():
	case x.duplex && x.bodyBegan:
		news = string(x.News())
		x.Body += news
	case x.Postpone():
		x.Err = ErrReset
		x.Close()
	}
	return news
}
