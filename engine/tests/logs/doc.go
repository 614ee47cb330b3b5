// Package logs tests, on real brokers, that offsets stay identical on every log that Kafka can hold.
package logs
