// Package doctor holds the tests of `kafka-mirror doctor` on real Kafka.
package doctor
