package config

import (
	"net/url"
	"slices"
	"time"
)

// Audit says how long the audit log is kept, and where else it goes.
type Audit struct {
	Pos
	// How long records and evidence are kept.
	Retention Duration `yaml:"retention"`
	// The size at which the next file is begun.
	FileSize Size `yaml:"fileSize" min:"4096"`
	// Also write each record to standard output.
	Stdout bool `yaml:"stdout"`
}

// Webhook is a URL that is told about what needs a person.
type Webhook struct {
	Pos
	// Where to post, if that is no secret.
	URL string `yaml:"url"`
	// A file that holds the URL.
	URLFile Path `yaml:"urlFile"`
	// An environment variable that holds the URL.
	URLEnv string `yaml:"urlEnv"`
	// A file that holds the signing secret, which is whsec_ and at least 24 bytes in base64.
	SecretFile Path `yaml:"secretFile"`
	// An environment variable that holds the signing secret.
	SecretEnv string `yaml:"secretEnv"`
	// json is for programs, and needs a secret; slack is for Slack's incoming webhooks.
	Format string `yaml:"format" enum:"json,slack"`
	// The events to send.
	Events []string `yaml:"events" enum:"drift,new_tool,approval_request,outcome_unknown"`
}

func (a *Audit) defaults() { a.Retention, a.FileSize = Duration(400*24*time.Hour), 64<<20 }

func (a *Audit) check(p *Problems) {
	if a.Retention.Std() < time.Hour {
		p.add(a.At("retention"), "the least is 1h; a year is 8760h", "a retention of %s is too short", a.Retention)
	}
}

func (w *Webhook) defaults() {
	w.Format, w.Events = "json", []string{"drift", "new_tool", "approval_request", "outcome_unknown"}
}

func (w *Webhook) check(p *Problems) {
	given := slices.DeleteFunc([]string{w.URL, string(w.URLFile), w.URLEnv}, func(s string) bool { return s == "" })
	if len(given) != 1 {
		p.add(w.Pos, "give exactly one of url, urlFile and urlEnv", "a webhook needs one URL")
	} else if w.URL != "" && !IsWebhookURL(w.URL) {
		p.add(w.At("url"), "start it with https:// or http://", "the webhook's url is not an HTTP URL")
	}
	if w.SecretFile != "" && w.SecretEnv != "" {
		p.add(w.At("secretEnv"), "keep one of them", "both secretFile and secretEnv are set")
	} else if w.Format == "json" && w.SecretFile == "" && w.SecretEnv == "" {
		p.add(w.Pos, "set secretFile or secretEnv, or format: slack", "a json webhook needs a signing secret")
	}
	if len(w.Events) == 0 {
		p.add(w.At("events"), "omit events to get all of them", "the webhook has no events")
	}
}

// IsWebhookURL reports whether text is an absolute HTTP or HTTPS URL.
func IsWebhookURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && isHTTP(u)
}

func isHTTP(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
