package configsync

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/metasync"
)

const remoteStorage = "remote.storage.enable"

// errUnlisted is for a config whose change could never be confirmed.
var errUnlisted = errors.New("the destination lists no such topic config")

// sameValue allows for a broker that shows a value in its own spelling, such as 1.0 for 1 and true for TRUE.
func sameValue(a, b string) bool {
	if strings.EqualFold(a, b) {
		return true
	}
	whole, errA := strconv.ParseInt(a, 10, 64)
	if other, errB := strconv.ParseInt(b, 10, 64); errA == nil && errB == nil {
		return whole == other
	}
	// Java takes a letter for the type after a fraction.
	fraction, errA := strconv.ParseFloat(strings.TrimRight(a, "dDfF"), 64)
	other, errB := strconv.ParseFloat(strings.TrimRight(b, "dDfF"), 64)
	return errA == nil && errB == nil && fraction == other
}

// lacking returns the user's overrides that a topic does not have yet, apart from those that its broker does not list.
func (r rules) lacking(own settings) (changes settings, unlisted []string) {
	changes = settings{}
	for _, name := range r.chosen.names() {
		if _, listed := own[name]; !listed {
			unlisted = append(unlisted, name)
		} else if !own.has(name, r.chosen[name]) {
			changes[name] = r.chosen[name]
		}
	}
	return changes, unlisted
}

// choose returns the user's overrides that the destination accepts and the topic lacks, and those that it refuses.
// It needs no source, so that an override also takes effect while that is down.
func (c *Task) choose(ctx context.Context, req Request, r rules, own settings) (accepted settings, refused []api.Skip, err error) {
	changes, unlisted := r.lacking(own)
	var plan syncPlan
	for _, name := range unlisted {
		plan.skip(name, errUnlisted.Error())
	}
	accepted, err = c.acceptedPart(ctx, req, &plan, settings{}, changes)
	return accepted, plan.skipped, err
}

// chosenNames returns the ledger's names with those of the user's overrides that the topic has. When one of these is
// taken out of the spec, it goes the way of an override that the source has removed.
func (r rules) chosenNames(synced []string, own settings) []string {
	var names []string
	for name, want := range r.chosen {
		if own.has(name, want) {
			names = append(names, name)
		}
	}
	return metasync.Union(synced, names)
}

// untiered reports a tiered source whose copy is not, unless the user has decided that.
func (r rules) untiered(source, own settings) bool {
	return sameValue(source[remoteStorage].value, "true") && !sameValue(own[remoteStorage].value, "true") && r.follows(remoteStorage)
}

// Problems returns where a topic's configs, as they were last applied, fall short.
func (r Result) Problems(topic string) (found []api.Problem) {
	var refused []string
	for _, skip := range r.Refused {
		refused = append(refused, fmt.Sprintf("%s (%s)", skip.Name, skip.Reason))
	}
	if len(refused) > 0 {
		found = append(found, api.Problem{Kind: api.ProblemSettingsNotApplied, Topic: topic, Count: int64(len(refused)), Detail: fmt.Sprintf(
			"topic %q lacks its override of %s", topic, api.Some(refused, ", "))})
	}
	if r.Untiered {
		found = append(found, NotTiered(topic))
	}
	return found
}

// NotTiered returns the problem of a tiered topic whose copy is not.
func NotTiered(topic string) api.Problem {
	return api.Problem{Kind: api.ProblemNotTiered, Topic: topic, Count: 1, Detail: fmt.Sprintf(
		"topic %q has tiered storage on the source, and its copy keeps the whole log on the brokers' disks", topic)}
}
