package state

import (
	"cmp"
	"slices"
)

// Claims returns a mirror's topics by name.
func (v *View) Claims(mirrorID string) []Topic {
	var claims []Topic
	for _, claim := range Topics.All(v) {
		if claim.MirrorID == mirrorID {
			claims = append(claims, claim)
		}
	}
	slices.SortFunc(claims, func(a, b Topic) int { return cmp.Compare(a.Name, b.Name) })
	return claims
}

// Partitions returns the stored partitions of a topic, in order.
func (v *View) Partitions(topic string) []Partition {
	var partitions []Partition
	for _, p := range Partitions.At(v, TopicHome(topic)) {
		partitions = append(partitions, p)
	}
	slices.SortFunc(partitions, func(a, b Partition) int { return cmp.Compare(a.Partition, b.Partition) })
	return partitions
}
