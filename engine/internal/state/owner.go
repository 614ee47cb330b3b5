package state

import (
	"strconv"
	"strings"
	"time"
)

// Owners is at ShardHome(shard).
var Owners = NewTable[Owner]("owner")

// Owner is the latest tenure of a shard.
type Owner struct {
	// URL is where the engine's API is advertised.
	URL       string    `json:"url"`
	WrittenAt time.Time `json:"writtenAt"`
	// Released is set when the engine has given the shard up.
	Released bool `json:"released,omitempty"`
	// Clean is set when it did so with no request of unknown fate.
	Clean bool `json:"clean,omitempty"`
}

const shardHomePrefix = "shard:"

// ShardHome is the home of a shard's own records. It is the one kind of home that is not hashed.
func ShardHome(shard int32) Home { return Home(shardHomePrefix + strconv.Itoa(int(shard))) }

// Shard returns the record's partition in a state topic of so many partitions.
func (k Key) Shard(shards int32) int32 {
	if number, ok := strings.CutPrefix(string(k.Home), shardHomePrefix); ok {
		if shard, err := strconv.ParseInt(number, 10, 32); err == nil {
			return int32(shard)
		}
	}
	return k.Home.Shard(shards)
}
