package api

import "cmp"

// The defaults of a [MirrorSpec].
const (
	DefaultRefreshInterval    Duration = "60s"
	DefaultGroupInterval      Duration = "5s"
	DefaultPromoteQuietPeriod Duration = "10s"
	DefaultTopicExclude                = "__.*"
	DefaultGroupInclude                = ".*"
)

// WithDefaults returns the spec with every unset field filled in.
func (s MirrorSpec) WithDefaults() MirrorSpec {
	s.Topics.Include = orList(s.Topics.Include)
	s.Topics.Exclude = orList(s.Topics.Exclude, DefaultTopicExclude)
	s.Groups.Include = orList(s.Groups.Include, DefaultGroupInclude)
	s.Groups.Exclude = orList(s.Groups.Exclude)
	s.Groups.Interval = cmp.Or(s.Groups.Interval, DefaultGroupInterval)
	s.Configs.Mode = cmp.Or(s.Configs.Mode, ConfigSync)
	s.Configs.Exclude = orList(s.Configs.Exclude)
	s.RefreshInterval = cmp.Or(s.RefreshInterval, DefaultRefreshInterval)
	s.Batching = cmp.Or(s.Batching, BatchingAuto)
	s.OnSourceTruncation = cmp.Or(s.OnSourceTruncation, TruncationFail)
	s.PromoteQuietPeriod = cmp.Or(s.PromoteQuietPeriod, DefaultPromoteQuietPeriod)
	s.State = cmp.Or(s.State, Mirroring)
	if len(s.ConfigOverrides) == 0 {
		s.ConfigOverrides = nil
	}
	return s
}

// WithDefaults returns the spec with its starting point filled in.
func (s TopicSpec) WithDefaults() TopicSpec {
	s.StartFrom = cmp.Or(s.StartFrom, Earliest)
	return s.WithOverrides(s.Overrides())
}

func orList(list []string, fallback ...string) []string {
	if list != nil {
		return list
	}
	return append([]string{}, fallback...)
}
