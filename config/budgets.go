package config

import "cmp"

// Budgets bounds how often tools are called. All that apply to a call are taken together or not at all.
type Budgets struct {
	// Bounds on the rate of calls.
	RateLimits []RateLimit `yaml:"rateLimits"`
	// Bounds on the calls in a calendar day or month.
	Quotas []Quota `yaml:"quotas"`
	// Bounds on the calls in flight.
	Concurrency []Bucket `yaml:"concurrency"`
}

// Bucket is a number of calls, and whose calls count together.
type Bucket struct {
	Pos
	// Each distinct combination has its own count. Empty: one count for all.
	Per []string `yaml:"per" enum:"user,tenant,agent,tool,server"`
	// The number of calls.
	Limit int `yaml:"limit" required:"true" min:"1" max:"1000000000"`
}

// RateLimit admits limit calls in each window, evenly spaced after a burst.
type RateLimit struct {
	Bucket `yaml:",inline"`
	// The period, such as 1s, 1m or 24h.
	Window Duration `yaml:"window" required:"true" min:"1000000"`
	// The calls admitted at once after a pause. Omitted: the limit.
	Burst int `yaml:"burst" min:"1" max:"1000000000"`
}

// Quota admits limit calls in each calendar period.
type Quota struct {
	Bucket `yaml:",inline"`
	// The calendar period.
	Period string `yaml:"period" required:"true" enum:"day,month"`
	// The IANA time zone in which periods begin. Omitted: UTC.
	TimeZone Zone `yaml:"timeZone"`
}

func (r *RateLimit) check(p *Problems) {
	r.Burst = cmp.Or(r.Burst, r.Limit)
	const century = 100 * 365 * 24 * 3600e9
	if r.Limit > 0 && float64(r.Window)/float64(r.Limit)*float64(r.Burst) > century {
		p.add(r.Pos, "lower burst or window", "the burst would take over 100 years to refill")
	}
}
