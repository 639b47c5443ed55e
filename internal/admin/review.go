package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"toolpin/internal/discovery"
	"toolpin/internal/operator"
	"toolpin/internal/policy"
	"toolpin/internal/scan"
	"toolpin/pinning"
)

// The use cases on all of a server's pins.
var (
	ReviewServer = define("review/show", anyone, (*request).reviewServer)
	ApproveAll   = define("review/approve", operator.Reviewer, func(r *request, d SetDecision) ([]pinning.ReviewItem, error) {
		return r.Pins.ApproveAll(r.ctx, d.Server, d.Digest, r.decision(d.Reason))
	})
	RejectAll = define("review/reject", operator.Reviewer, func(r *request, d SetDecision) ([]pinning.ReviewItem, error) {
		return r.Pins.RejectAll(r.ctx, d.Server, d.Digest, r.decision(d.Reason))
	})
	WriteLock   = define("lock/write", anyone, (*request).writeLock)
	ApproveLock = define("lock/approve", operator.Reviewer, (*request).approveLock)
	SyncPins    = define("pins/sync", operator.Reviewer, (*request).syncPins)
)

// Review is one definition's diff, and what a scan finds in it.
type Review struct {
	pinning.Diff
	Changes  []Change       `json:"changes"`
	Findings []scan.Finding `json:"findings"`
	// Flag says why the definition is not held. It then has no diff, and can only be rejected.
	Flag string `json:"flag,omitempty"`
	// Definition is the whole definition, indented. It and SchemaFault are set only for a single pin.
	Definition  string `json:"definition,omitempty"`
	SchemaFault string `json:"schemaFault,omitempty"`
}

// Change is a difference, and its Words where it has both a before and an after.
type Change struct {
	pinning.Difference
	// Told says that the sentence leaves nothing to show.
	Told  bool   `json:"told,omitempty"`
	Words []Span `json:"words,omitempty"`
}

// ServerReview is all that awaits review on one server, under one digest.
type ServerReview struct {
	Server string         `json:"server"`
	Digest pinning.Digest `json:"digest"`
	// Image is the one that an approval of the set is for.
	Image   string   `json:"image,omitempty"`
	Reviews []Review `json:"reviews"`
	// Unmatched holds the settings that match nothing that the server lists.
	Unmatched []policy.Unmatched `json:"unmatched"`
}

// SetDecision is a ruling on a [ServerReview].
type SetDecision struct {
	Server string         `json:"server"`
	Digest pinning.Digest `json:"digest"`
	Reason string         `json:"reason,omitempty"`
}

// LockFile is the text of a lock file. Name is what errors call it.
type LockFile struct {
	Name string `json:"name,omitempty"`
	Text string `json:"text"`
	// Warnings say what a written file leaves out.
	Warnings []string `json:"warnings,omitempty"`
	Reason   string   `json:"reason,omitempty"`
}

// Synced is the result of listing one server.
type Synced struct {
	Server string `json:"server"`
	Error  string `json:"error,omitempty"`
	Listed int    `json:"listed"`
	// Awaiting counts the definitions that now await review.
	Awaiting int `json:"awaitingReview"`
}

// ReviewOf adds the findings and the word-level diffs to a diff.
func ReviewOf(diff pinning.Diff, findings []scan.Finding) Review {
	review := Review{Diff: diff, Changes: make([]Change, len(diff.Changes)), Findings: append([]scan.Finding{}, findings...)}
	for i, d := range diff.Changes {
		review.Changes[i] = Change{Difference: d, Told: told(d)}
		if d.Before != "" && d.After != "" {
			review.Changes[i].Words = Words(d.Before, d.After)
		}
	}
	return review
}

// told reports whether the sentence has every word that the values have.
func told(d pinning.Difference) bool {
	said := func(value string) bool {
		return value == "" || d.Class == pinning.Hints && (value == "true" || value == "false") ||
			slices.ContainsFunc([]string{" " + value + " ", " " + value + ")", `"` + value + `"`, "`" + value + "`"}, func(form string) bool {
				return strings.Contains(d.Sentence+" ", form)
			})
	}
	return d.Class != pinning.Text && d.Class != pinning.Whitespace && said(d.Before) && said(d.After)
}

func (r *request) review(index *scan.Index, v PinVersion) (Review, error) {
	pin := r.Pins.Pin(v.Key)
	if pin != nil {
		if shown := pin.Version(cmp.Or(v.Digest, pin.Observed())); shown != nil && shown.Flag != "" {
			review := ReviewOf(pinning.Diff{Key: v.Key, State: pin.State(), To: shown.Digest}, nil)
			review.Flag = shown.Flag
			return review, nil
		}
	}
	diff, err := r.Pins.Diff(v.Key, v.Digest)
	if err != nil {
		return Review{}, err
	}
	pin = r.Pins.Pin(v.Key)
	texts, err := r.Pins.Texts(r.ctx, pin, diff.From, diff.To)
	diff.ShowTexts(texts)
	return ReviewOf(diff, scanVersion(index, pin, diff.To, texts)), err
}

func (r *request) reviewServer(f PinFilter) (ServerReview, error) {
	if err := r.checkServer(f.Server); err != nil {
		return ServerReview{}, err
	}
	set, index := r.Pins.Review(f.Server), r.scanIndex()
	all := ServerReview{Server: set.Server, Digest: set.Digest, Image: set.Image, Reviews: make([]Review, len(set.Items)), Unmatched: r.unmatched(f)}
	return all, inParallel(len(set.Items), func(i int) (err error) {
		all.Reviews[i], err = r.review(index, PinVersion{set.Items[i].Key, set.Items[i].Digest})
		return err
	})
}

func (r *request) writeLock(f PinFilter) (LockFile, error) {
	var servers []string
	if f.Server != "" {
		if err := r.checkServer(f.Server); err != nil {
			return LockFile{}, err
		}
		servers = []string{f.Server}
	}
	lock, warnings := r.Pins.Lock(servers...)
	return LockFile{Text: string(lock.Bytes()), Warnings: warnings}, nil
}

func (r *request) approveLock(file LockFile) (pinning.Approvals, error) {
	lock, err := pinning.ParseLock(file.Name, []byte(file.Text))
	if err != nil {
		return pinning.Approvals{}, invalid(err)
	}
	for _, server := range lock.Servers() {
		if err := r.checkServer(server); err != nil {
			return pinning.Approvals{}, err
		}
	}
	return r.Pins.ApproveFrom(r.ctx, lock, r.decision(file.Reason))
}

func (r *request) syncPins(f PinFilter) ([]Synced, error) {
	if cfg := r.Snapshot(); cfg.Servers[f.Server] != nil && !cfg.Reachable(cfg.Servers[f.Server]) {
		return nil, fmt.Errorf("server %q is not registered here: %s", f.Server, cfg.WhyUnreachable(cfg.Servers[f.Server]))
	}
	results := []Synced{}
	for _, status := range slices.DeleteFunc(r.Syncer.Status(), func(s discovery.Status) bool { return !f.coversServer(s.Server) }) {
		result := Synced{Server: status.Server}
		if listing, err := r.Syncer.Sync(r.ctx, status.Server); err != nil {
			result.Error = err.Error()
		} else {
			result.Listed, result.Awaiting = len(listing.Tools)+len(listing.Prompts)+len(listing.Skills)+len(listing.Apps), len(r.Pins.Review(status.Server).Items)
		}
		results = append(results, result)
	}
	if len(results) == 0 {
		return nil, errNothingToSync
	}
	return results, nil
}
