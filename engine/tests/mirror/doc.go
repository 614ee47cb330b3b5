// Package mirror tests the main job on real Kafka: copying at identical offsets through crashes and outages,
// and failing over without the source.
package mirror
