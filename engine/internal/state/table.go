// Package state defines the records of the state topic, their encoding, and the [View] that caches the latest of each.
// It does no I/O. The main records are [Mirror] and [Topic], which say what is wanted, and [Copy] and [Partition],
// which say what has been done.
//
// A record belongs to a [Home], which decides its shard: a partition of the state topic. Any engine may read any record
// from the view, but only the engine with the shard's [Lease] writes it. Values share their slices and pointers with
// the view, so copy them before changing them.
package state

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"iter"
	"strconv"
	"strings"
)

// Home is a shard key: records with the same home, such as all those of one topic, are in the same shard.
type Home string

// MirrorHome is the home of a mirror's spec.
func MirrorHome(name string) Home { return Home("mirror:" + name) }

// TopicHome is the home of everything about one topic.
func TopicHome(name string) Home { return Home("topic:" + name) }

// Topic returns the name of the topic whose home this is, if it is one's.
func (h Home) Topic() (string, bool) { return strings.CutPrefix(string(h), string(TopicHome(""))) }

// Shard returns the home's partition in a state topic of so many partitions.
func (h Home) Shard(shards int32) int32 {
	if number, ok := strings.CutPrefix(string(h), shardHomePrefix); ok {
		if shard, err := strconv.ParseInt(number, 10, 32); err == nil {
			return int32(shard)
		}
	}
	sum := fnv.New32a()
	_, _ = sum.Write([]byte(h))
	return int32(sum.Sum32() % uint32(shards))
}

// Key identifies a record.
type Key struct {
	Table string
	Home  Home
	Name  string
}

// Table gives typed access to one kind of record.
type Table[V any] struct{ name string }

// value is a decoded record of any table.
type value interface {
	formatted
	encode() ([]byte, error)
}

type typed[V any] struct{ v V }

func (t typed[V]) encode() ([]byte, error) { return json.Marshal(t.v) }

func (t typed[V]) format() int {
	if record, ok := any(t.v).(formatted); ok {
		return record.format()
	}
	return firstFormat
}

var decoders = map[string]func([]byte) (value, error){}

// NewTable registers a kind of record. It is for package-level variables.
func NewTable[V any](name string) Table[V] {
	decoders[name] = func(data []byte) (value, error) {
		var t typed[V]
		if err := json.Unmarshal(data, &t.v); err != nil {
			return nil, fmt.Errorf("decode a %s record: %w", name, err)
		}
		return t, nil
	}
	return Table[V]{name}
}

// Name is the table's part of a key.
func (t Table[V]) Name() string { return t.name }

// Reader is a [View] or a [Tx].
type Reader interface{ get(Key) (value, bool) }

// Get returns one record.
func (t Table[V]) Get(r Reader, home Home, name string) (V, bool) {
	found, ok := r.get(Key{t.name, home, name})
	record, _ := found.(typed[V])
	return record.v, ok
}

// At yields the table's records at one home, in no order.
func (t Table[V]) At(v *View, home Home) iter.Seq2[Key, V] { return t.each(v.list(t.name, &home)) }

// All yields all of the table's records, in no order.
func (t Table[V]) All(v *View) iter.Seq2[Key, V] { return t.each(v.list(t.name, nil)) }

func (t Table[V]) each(changes []Change) iter.Seq2[Key, V] {
	return func(yield func(Key, V) bool) {
		for _, c := range changes {
			record, _ := c.value.(typed[V])
			if !yield(c.Key, record.v) {
				return
			}
		}
	}
}

// Put stores a record when the transaction commits.
func (t Table[V]) Put(tx *Tx, home Home, name string, record V) {
	tx.set(Change{Key{t.name, home, name}, typed[V]{record}})
}

// Delete removes a record when the transaction commits.
func (t Table[V]) Delete(tx *Tx, home Home, name string) {
	tx.set(Change{Key: Key{t.name, home, name}})
}
