package control

import (
	"cmp"

	"github.com/kafka-mirror/terraform-provider-kafka/engine/api"
	"github.com/kafka-mirror/terraform-provider-kafka/engine/internal/state"
)

// Select returns a stored mirror, and its topics that the names or patterns
// select, or all. A name or pattern that selects none is an error.
func (s *Service) Select(mirror string, wanted []string) (state.Mirror, []string, error) {
	m, err := s.mirror(mirror)
	if err := cmp.Or(err, api.CommandRequest{Topics: wanted}.Validate()); err != nil {
		return m, nil, err
	}
	known := s.claimNames(m)
	if len(wanted) == 0 {
		return m, known, nil
	}
	selected, missing := choose(known, wanted)
	if len(missing) > 0 {
		return m, nil, topicNotFound(mirror, missing[0])
	}
	return m, selected, nil
}
