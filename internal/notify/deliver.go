package notify

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v7"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

const (
	retryFor      = 24 * time.Hour
	maxRetryAfter = 300
)

// deliver posts one message until it is taken, refused or too old. It reports false if a shutdown comes first.
func (n *Notifier) deliver(r route, m *item) (settled bool) {
	where, tries := "", 0
	var last error
	try := func() (struct{}, error) {
		t := n.target(r)
		last = nil
		if t != nil {
			where, last = t.where, n.post(r.url, t.signer, m.ID, m.Body)
		}
		if tries++; last != nil && tries == 1 {
			n.log.Warn("a webhook failed", "webhook", where, "event", r.event, "error", last.Error())
		}
		return struct{}{}, last
	}
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.Multiplier = n.pace, 2
	left := max(retryFor-time.Since(m.Time), time.Nanosecond)
	_, err := backoff.Retry(n.closing, try, backoff.WithBackOff(delays), backoff.WithMaxElapsedTime(left))
	if err != nil && n.closing.Err() != nil && !errors.Is(err, backoff.ErrPermanent) {
		if _, err = try(); err != nil && !errors.Is(err, backoff.ErrPermanent) {
			n.log.Warn("a webhook is left for the next start, or another replica", "webhook", where, "event", r.event, "events", m.Count, "error", last.Error())
			return false
		}
	}
	if err != nil {
		n.log.Error("a webhook was not delivered", "webhook", where, "event", r.event, "events", m.Count, "tries", tries, "error", fmt.Sprint(last))
	}
	return true
}

func (n *Notifier) post(url string, signer *standardwebhooks.Webhook, id string, body []byte) error {
	request, err := http.NewRequestWithContext(n.aborted, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return backoff.Permanent(errors.New("the URL cannot be used"))
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "toolpin")
	request.Header.Set(standardwebhooks.HeaderWebhookID, id)
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(now.Unix(), 10))
	if signer != nil {
		signature, err := signer.Sign(id, now, body)
		if err != nil {
			return backoff.Permanent(err)
		}
		request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	}
	response, err := n.client.Do(request)
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	return verdict(response)
}

func verdict(response *http.Response) error {
	status := response.StatusCode
	if status/100 == 2 {
		return nil
	}
	err := fmt.Errorf("the receiver answered %d", status)
	if status < 500 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests {
		return backoff.Permanent(err)
	}
	if seconds, _ := strconv.Atoi(response.Header.Get("Retry-After")); seconds > 0 {
		return backoff.RetryAfter(time.Duration(min(seconds, maxRetryAfter))*time.Second, err)
	}
	return err
}

// withoutAddress names a failure's cause alone. The client's errors quote the URL, or its host.
func withoutAddress(err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return errno
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("the host name does not resolve")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return errors.New("the receiver's certificate is not trusted")
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() {
		return errors.New("the receiver did not answer in time")
	}
	return errors.New("the connection ended without an HTTP answer")
}
