package notify

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"toolpin/config"
)

// minSecret is the Standard Webhooks minimum, in bytes.
const minSecret = 24

// Targets are webhooks with their secrets read. They are immutable.
type Targets struct {
	routes map[route]*target
	// page is the review page's address, if the config has it.
	page string
}

// A route is one type of event on its way to one receiver. It outlives a reload.
type route struct {
	url, format string
	event       Type
}

type target struct {
	// where is the webhook's place in the config. Logs name that, because a URL can be a secret.
	where string
	// signer is nil for a Slack webhook without a secret.
	signer *standardwebhooks.Webhook
}

// Compile reads the webhooks' URLs and secrets. No error repeats either.
func Compile(cfg *config.Config) (*Targets, error) {
	targets := &Targets{routes: map[route]*target{}, page: cfg.Admin.Page()}
	for _, w := range cfg.Webhooks {
		url, err := urlOf(w)
		if err != nil {
			return nil, w.Errorf("the webhook's URL: %v", err)
		}
		signer, err := signerOf(w)
		if err != nil {
			return nil, w.Errorf("the webhook's secret: %v", err)
		}
		for _, event := range w.Events {
			targets.routes[route{url, w.Format, Type(event)}] = &target{w.Where(), signer}
		}
	}
	return targets, nil
}

func urlOf(w config.Webhook) (url string, err error) {
	if url = w.URL; url == "" {
		url, err = config.ReadSecret(w.URLFile, w.URLEnv)
	}
	if err == nil && !config.IsWebhookURL(url) {
		err = errors.New("it is not one http:// or https:// URL")
	}
	return url, err
}

func signerOf(w config.Webhook) (*standardwebhooks.Webhook, error) {
	if w.SecretFile == "" && w.SecretEnv == "" {
		return nil, nil
	}
	secret, err := config.ReadSecret(w.SecretFile, w.SecretEnv)
	if err != nil {
		return nil, err
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) < minSecret {
		return nil, fmt.Errorf("it must be at least %d bytes in base64; make one with: echo whsec_$(openssl rand -base64 32)", minSecret)
	}
	return standardwebhooks.NewWebhookRaw(key)
}
