package api

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The limits of a spec. Each is far above real use.
const (
	MaxNameLength      = 249
	MaxPatterns        = 1000
	MaxACLRules        = 200
	MaxPrincipalLength = 1024
	MaxCommandTopics   = 10000
	MinDuration        = time.Second
	MaxDuration        = 24 * time.Hour

	MaxConsistencyGroups = 100
)

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]+$`)

// ValidateName checks a mirror's name, which follows Kafka's rules for topics.
func ValidateName(name string) error {
	switch {
	case len(name) > MaxNameLength:
		return fmt.Errorf("the name is %d characters long; the limit is %d", len(name), MaxNameLength)
	case !legalName.MatchString(name), name == ".", name == "..":
		return fmt.Errorf(`%q is not a valid name: use letters, digits, ".", "_" and "-", and not "." or ".." alone`, name)
	}
	return nil
}

// ValidateTopicName checks the name of a topic that is to be mirrored.
func ValidateTopicName(name string) error {
	if err := ValidateName(name); err != nil {
		return err
	}
	if InternalTopic(name) {
		return fmt.Errorf("%q is internal to Kafka or to the engine, and is never mirrored", name)
	}
	return nil
}

// ValidateDuration checks an interval.
func ValidateDuration(text string) error {
	value, err := time.ParseDuration(text)
	if err != nil {
		return fmt.Errorf(`%.40q is not a duration: write a number and a unit, such as "30s" or "5m"`, text)
	}
	if value < MinDuration || value > MaxDuration {
		return fmt.Errorf("%.40q is out of range: use 1s to 24h", text)
	}
	return nil
}

// ValidateStartFrom checks a starting point.
func ValidateStartFrom(text string) error {
	start := StartFrom(text)
	if start == Earliest || start == Latest {
		return nil
	}
	if at, ok := start.Time(); !ok || at.UnixMilli() < 0 {
		return fmt.Errorf(`%.40q is not a starting point: use "earliest", "latest", or an RFC 3339 time from 1970 on, such as "2026-01-31T12:00:00Z"`, text)
	}
	return nil
}

// Time returns the starting point's time, if it is one.
func (s StartFrom) Time() (time.Time, bool) {
	at, err := time.Parse(time.RFC3339, string(s))
	return at, err == nil
}

// Validate returns an [Error] for the first field at fault. Unset fields are valid.
func (s MirrorSpec) Validate() error {
	s = s.WithDefaults()
	return cmp.Or(
		Invalid("source", s.Source.Validate()),
		validatePatterns("topics.include", s.Topics.Include, MaxPatterns),
		validatePatterns("topics.exclude", s.Topics.Exclude, MaxPatterns),
		validatePatterns("groups.include", s.Groups.Include, MaxPatterns),
		validatePatterns("groups.exclude", s.Groups.Exclude, MaxPatterns),
		Invalid("groups.interval", ValidateDuration(string(s.Groups.Interval))),
		Invalid("configs.mode", oneOf(s.Configs.Mode, []ConfigMode{ConfigSync, ConfigCheck})),
		validatePatterns("configs.exclude", s.Configs.Exclude, MaxPatterns),
		validateRules("acls.include", s.ACLs.Include),
		validateRules("acls.exclude", s.ACLs.Exclude),
		Invalid("rateLimitBytesPerSecond", notNegative(s.RateLimitBytesPerSecond)),
		Invalid("refreshInterval", ValidateDuration(string(s.RefreshInterval))),
		Invalid("batching", oneOf(s.Batching, []Batching{BatchingAuto, BatchingPreserve})),
		Invalid("onSourceTruncation", oneOf(s.OnSourceTruncation, []TruncationPolicy{TruncationFail, TruncationRebuild})),
		Invalid("rebuildVersion", notNegative(s.RebuildVersion)),
		validateForced(s.ForceRebuild),
		Invalid("promoteQuietPeriod", ValidateDuration(string(s.PromoteQuietPeriod))),
		Invalid("state", oneOf(s.State, DesiredStates())),
		ValidateConsistencyGroups(s.ConsistencyGroups),
		Invalid("failoverOffsetGap", ValidateDuration(string(cmp.Or(s.FailoverOffsetGap, Duration(MinDuration.String()))))),
		Invalid("withholdExistingWrites", s.validateWithholding()),
		s.validateRenaming(),
		CopySettings{s.ReplicationFactor, s.ConfigOverrides}.validate(),
	)
}

func (s MirrorSpec) validateWithholding() error {
	if s.WithholdExistingWrites && !s.ACLs.Enabled {
		return errors.New("it is carried out by ACL sync; turn that on too")
	}
	return nil
}

// Validate returns an [Error] for the first field at fault. Unset fields are valid.
func (s TopicSpec) Validate() error {
	return cmp.Or(
		Invalid("startFrom", ValidateStartFrom(string(s.WithDefaults().StartFrom))),
		Invalid("state", oneOf(cmp.Or(s.State, Mirroring), DesiredStates())),
		Invalid("rebuildVersion", notNegative(s.RebuildVersion)),
		CopySettings{s.ReplicationFactor, s.Overrides()}.validate(),
	)
}

// Validate returns an [Error] for the first pattern at fault.
func (r CommandRequest) Validate() error {
	if len(r.ForceRebuild) > 0 && !r.Rebuild {
		return Invalid("forceRebuild", errors.New("there is no rebuild to force; ask for one too"))
	}
	return cmp.Or(validatePatterns("topics", r.Topics, MaxCommandTopics), validateForced(r.ForceRebuild), r.validateSettings())
}

func validateForced(names []string) error {
	return validateList("forceRebuild", names, MaxCommandTopics, func(at, name string) error { return Invalid(at, ValidateTopicName(name)) })
}

// ACLResourceTypes lists the values of [ACLRule.ResourceType]. ACLs on the cluster never follow.
func ACLResourceTypes() []string { return []string{"ANY", "TOPIC", "GROUP", "TRANSACTIONAL_ID"} }

// ACLOperations lists the values of [ACLRule.Operation].
func ACLOperations() []string {
	return []string{
		"ANY", "ALL", "READ", "WRITE", "CREATE", "DELETE", "ALTER", "DESCRIBE",
		"DESCRIBE_CONFIGS", "ALTER_CONFIGS", "TWO_PHASE_COMMIT",
	}
}

// ACLPermissionTypes lists the values of [ACLRule.PermissionType].
func ACLPermissionTypes() []string { return []string{"ANY", "ALLOW", "DENY"} }

// ValidatePrincipal checks an ACL's principal.
func ValidatePrincipal(principal string) error {
	if len(principal) > MaxPrincipalLength {
		return fmt.Errorf("the principal is %d characters long; the limit is %d", len(principal), MaxPrincipalLength)
	}
	if kind, name, _ := strings.Cut(principal, ":"); kind == "" || name == "" {
		return fmt.Errorf(`%q is not a principal: write its type and name, such as "User:alice"`, principal)
	}
	return nil
}

func (r ACLRule) validate(prefix string) error {
	return cmp.Or(
		Invalid(prefix+"resourceType", oneOf(cmp.Or(r.ResourceType, "ANY"), ACLResourceTypes())),
		Invalid(prefix+"resourceName", ValidatePattern(cmp.Or(r.ResourceName, ".*"))),
		Invalid(prefix+"operation", oneOf(cmp.Or(r.Operation, "ANY"), ACLOperations())),
		Invalid(prefix+"permissionType", oneOf(cmp.Or(r.PermissionType, "ANY"), ACLPermissionTypes())),
		Invalid(prefix+"principal", ValidatePrincipal(cmp.Or(r.Principal, "User:*"))),
		Invalid(prefix+"host", ValidatePattern(cmp.Or(r.Host, ".*"))),
	)
}

// Invalid turns the result of a check into an [Error] at the field. It passes nil through.
func Invalid(field string, err error) error {
	if err == nil {
		return nil
	}
	if e, ok := errors.AsType[*SourceError](err); ok {
		return &Error{Code: CodeInvalid, Message: e.Message, Field: field + "." + e.Field}
	}
	return &Error{Code: CodeInvalid, Message: err.Error(), Field: field}
}

func validateRules(field string, rules []ACLRule) error {
	return validateList(field, rules, MaxACLRules, func(at string, r ACLRule) error { return r.validate(at + ".") })
}

// ValidateConsistencyGroups returns an [Error] for the first field at fault. Whether groups overlap is for the engine to say.
func ValidateConsistencyGroups(groups []ConsistencyGroup) error {
	taken := map[string]bool{}
	return validateList("consistencyGroups", groups, MaxConsistencyGroups, func(at string, g ConsistencyGroup) error {
		switch err := ValidateName(g.Name); {
		case err != nil:
			return Invalid(at+".name", err)
		case taken[g.Name]:
			return Invalid(at+".name", fmt.Errorf("two consistency groups are named %q; rename one, or join them", g.Name))
		case len(g.Topics) == 0:
			return Invalid(at+".topics", fmt.Errorf("consistency group %q has no topics; give at least one name or pattern", g.Name))
		}
		taken[g.Name] = true
		return cmp.Or(validatePatterns(at+".topics", g.Topics, MaxPatterns), validatePatterns(at+".groups", g.Groups, MaxPatterns))
	})
}

func validatePatterns(field string, patterns []string, limit int) error {
	return validateList(field, patterns, limit, func(at, p string) error { return Invalid(at, ValidatePattern(p)) })
}

func validateList[T string | ACLRule | ConsistencyGroup](field string, list []T, limit int, check func(at string, item T) error) error {
	if len(list) > limit {
		return Invalid(field, fmt.Errorf("the list has %d entries; the limit is %d", len(list), limit))
	}
	for i, item := range list {
		if err := check(fmt.Sprintf("%s[%d]", field, i), item); err != nil {
			return err
		}
	}
	return nil
}

func oneOf[T ~string](value T, legal []T) error {
	if slices.Contains(legal, value) {
		return nil
	}
	return fmt.Errorf("%.40q is not one of %q", value, legal)
}

func notNegative(n int64) error {
	if n < 0 {
		return fmt.Errorf("%d is negative: use 0 or more", n)
	}
	return nil
}
